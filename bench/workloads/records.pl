# Build, sort, print and split nested records. usage: perl records.pl COUNT
use strict;
my %by_city;
for my $i (1 .. $ARGV[0]) {
    my $record = {name => "person $i", tags => [map { "tag" . $_ * $i % 97 } 1 .. 4]};
    push @{$by_city{"city" . $i * 7919 % 500}}, $record;
}
my $fields = 0;
for my $city (sort keys %by_city) {
    for my $record (sort { $a->{name} cmp $b->{name} } @{$by_city{$city}}) {
        (my $line = join ",", $city, $record->{name}, @{$record->{tags}}) =~ s/(\d+)/<$1>/g;
        $fields += my @parts = split /,/, $line;
    }
}
print "$fields fields\n";
