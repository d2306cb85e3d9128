# Write and parse JSON and YAML, whose parsers Ruby opens with dlopen. usage: ruby documents.rb COUNT
require "json"
require "yaml"
kept = (1..ARGV[0].to_i).map do |i|
  order = {"id" => i, "note" => "note #{i} " * 8, "lines" => (1..6).map { |n| {"item" => "item #{n * i}" * 5} }}
  YAML.safe_load(JSON.parse(JSON.generate(order)).to_yaml)
end
puts "#{kept.size} documents"
