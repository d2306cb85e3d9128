"""A real redis-server on loopback, for tests that need a busy host with jemalloc and fork."""

from contextlib import contextmanager

from support import free_port, run, started, tool, wait_until


class Redis:
    def __init__(self, process, port):
        self.process = process  # The launcher, if there is one.
        self.port = port
        self.pid = None  # The server itself.

    def call(self, *words, status=0):
        command = [tool("redis-cli"), "-h", "127.0.0.1", "-p", self.port, *words]
        return run(*command, status=status).stdout.strip()

    def info(self, status=0):
        lines = self.call("INFO", status=status).splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def benchmark_command(self, *flags):
        return [tool("redis-benchmark"), "-h", "127.0.0.1", "-p", self.port, "-q", *flags]

    def benchmark(self, *flags):
        return run(*self.benchmark_command(*flags)).stdout

    def shut_down(self):
        """Returns the status and stderr of the launcher, or else of the server."""
        self.call("SHUTDOWN", "NOSAVE")
        _, stderr = self.process.communicate(timeout=60)
        return self.process.returncode, stderr


@contextmanager
def redis_server(directory, *launcher, settings=(), program=None, **options):
    """Starts a server that keeps its files in the directory, and waits until it answers.

    The launcher goes before its command line: redis_server(tmp_path, HEAPTALLY, "run", "--").
    """
    # Debian's redis-server is a link to this program, which looks at the name it is called by.
    program = program or directory / "redis-server"
    if not program.exists():
        program.symlink_to(tool("redis-check-rdb"))
    port = free_port()
    command = [program, "--bind", "127.0.0.1", "--port", port, "--dir", directory, "--save", ""]
    command += ["--logfile", directory / "redis.log", *settings]
    with started(*launcher, *command, cwd=directory, **options) as process:
        redis = Redis(process, port)

        def answered_pid():
            assert process.poll() is None, process.stderr.read()
            return redis.info(status=None).get("process_id")

        redis.pid = int(wait_until(answered_pid))
        yield redis
