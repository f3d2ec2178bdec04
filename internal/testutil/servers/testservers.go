// Package servers runs real Postgres, PgBouncer, MariaDB, MySQL, Redis and NATS servers on
// loopback for tests. A server is stopped and its data removed when the test ends. If
// its program is missing the test is skipped, or fails when CI=true. Under -short the
// test is always skipped.
//
// Starting one takes a second or two, so share it between subtests, and give
// each its own NewDatabase.
package servers

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

// The account that Postgres and MariaDB accept.
const (
	User     = "tester"
	Password = "hunter2-secret"
)

// Server is a running server.
type Server struct {
	// Addr is host:port. It stays the same across restarts.
	Addr string
	Port int
	// URL has the user, the password and the database test.
	URL string

	t       testing.TB
	dir     string
	command []string
	// client returns the command that runs a statement in a database.
	client func(database, statement string) *exec.Cmd
	ping   string
	// keepsUser runs the server as the test's user, even if that is root.
	keepsUser bool
	// halt makes the server end at once, with its children.
	halt      os.Signal
	process   *exec.Cmd
	done      chan struct{}
	log       clitest.Output
	databases atomic.Int64
}

func newServer(t testing.TB) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// Not t.TempDir, which another user could not enter.
	dir, err := os.MkdirTemp("", "datastash-server")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, dir: dir, Addr: listener.Addr().String(), Port: listener.Addr().(*net.TCPAddr).Port, halt: os.Kill}
	t.Cleanup(func() {
		s.Stop()
		os.RemoveAll(dir)
	})
	if err := disown(dir); err != nil {
		t.Fatal(err)
	}
	return s
}

// findExecutable returns the path of a server's program, which distributions may
// install outside the PATH. Under -short it skips the test.
func findExecutable(t testing.TB, program string) string {
	clitest.SkipIfShort(t, "starts a server")
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin/", "/usr/sbin/"} {
		if paths, _ := filepath.Glob(pattern + program); len(paths) > 0 {
			return paths[len(paths)-1]
		}
	}
	return clitest.RequireExecutable(t, program)
}

func (s *Server) setUp(command ...string) {
	if output, err := s.unprivileged(command).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", command[0], err, output)
	}
}

func (s *Server) unprivileged(command []string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	if cmd.Dir = s.dir; !s.keepsUser {
		cmd.SysProcAttr = unprivileged()
	}
	return cmd
}

func (s *Server) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// Postgres starts a Postgres server. Only a benchmark's waits for the disk.
func Postgres(t testing.TB) *Server {
	initdb, postgres, psql := findExecutable(t, "initdb"), findExecutable(t, "postgres"), findExecutable(t, "psql")
	s := newServer(t)
	data := filepath.Join(s.dir, "data")
	s.setUp(initdb, "-D", data, "-U", User, "--pwfile", s.write("password", Password), "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "--no-sync")
	s.command = []string{postgres, "-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port), "-k", ""}
	if _, timed := t.(*testing.B); !timed {
		s.command = append(s.command, "-c", "fsync=off")
	}
	s.URL, s.halt = s.url("postgres"), quit
	s.client = func(database, statement string) *exec.Cmd {
		cmd := exec.Command(psql, "-XAtq", "-v", "ON_ERROR_STOP=1", "-P", "null=NULL", "-c", statement, s.urlOf(database))
		cmd.Env = append(os.Environ(), "PGTZ=UTC", "PGCLIENTENCODING=UTF8")
		return cmd
	}
	s.ping = "postgres"
	s.Start()
	s.QueryIn(t, s.urlOf("postgres"), "CREATE DATABASE test")
	return s
}

// PgBouncer starts a pooler in transaction mode in front of backend, with its databases.
func PgBouncer(t testing.TB, backend *Server) *Server {
	pgbouncer := findExecutable(t, "pgbouncer")
	s := newServer(t)
	s.command = []string{pgbouncer, s.write("pgbouncer.ini", fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = plain
auth_file = %s
pool_mode = transaction
server_round_robin = 1
`, backend.Port, s.Port, s.write("users", fmt.Sprintf("%q %q\n", User, Password))))}
	s.URL = s.url("postgres")
	s.Start()
	s.client = backend.client
	return s
}

// MariaDB starts a MariaDB server.
func MariaDB(t testing.TB) *Server {
	install, mariadbd := findExecutable(t, "mariadb-install-db"), findExecutable(t, "mariadbd")
	return startMySQL(t, install, "--skip-test-db", mariadbd)
}

// mysqlPath is where .ci/run installs MySQL. Debian's mysqld is MariaDB.
const mysqlPath = "/var/tmp/datastash-mysql/bin/mysqld"

// MySQL starts Oracle's MySQL, from $MYSQLD or else mysqlPath.
func MySQL(t testing.TB) *Server {
	clitest.SkipIfShort(t, "starts a server")
	mysqld := clitest.RequireExecutable(t, cmp.Or(os.Getenv("MYSQLD"), mysqlPath))
	return startMySQL(t, mysqld, "--initialize-insecure", mysqld, "--mysqlx=0", "--performance-schema=0", "--skip-log-bin")
}

func startMySQL(t testing.TB, installer, installOption, server string, serverOptions ...string) *Server {
	mariadb := findExecutable(t, "mariadb")
	s := newServer(t)
	options := []string{"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--loose-innodb-log-file-size=32M", "--innodb-flush-method=nosync"}
	s.setUp(slices.Concat([]string{installer}, options, []string{installOption})...)
	setup := fmt.Sprintf("CREATE DATABASE IF NOT EXISTS test;\nCREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n", User, Password)
	s.command = slices.Concat([]string{server}, options, serverOptions, []string{"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(s.Port),
		"--socket=" + filepath.Join(s.dir, "socket"), "--skip-name-resolve", "--init-file=" + s.write("setup.sql", setup)})
	s.URL = s.url("mysql")
	s.client = func(database, statement string) *exec.Cmd {
		return exec.Command(mariadb, "--no-defaults", "--default-character-set=utf8mb4", "-NBr", "-h127.0.0.1", "-P"+strconv.Itoa(s.Port),
			"-u"+User, "-p"+Password, "-e", "SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES'; "+statement, database)
	}
	s.ping = "test"
	s.Start()
	return s
}

// Redis starts a Redis server without a password, whose data survives Stop.
func Redis(t testing.TB) *Server {
	server, cli := findExecutable(t, "redis-server"), findExecutable(t, "redis-cli")
	s := newServer(t)
	s.command = []string{server, "--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port), "--save", "", "--appendonly", "yes", "--appendfsync", "always"}
	s.URL = "redis://" + s.Addr
	s.client = func(_, statement string) *exec.Cmd {
		if statement == pingStatement {
			statement = "DBSIZE" // fails while the data is loading
		}
		return exec.Command(cli, append([]string{"-e", "-p", strconv.Itoa(s.Port)}, strings.Fields(statement)...)...)
	}
	s.Start()
	return s
}

// NATS starts a NATS server with JetStream, whose data survives Stop. config adds
// lines to its configuration file.
func NATS(t testing.TB, config ...string) *Server {
	server := findExecutable(t, "nats-server")
	s := newServer(t)
	base := fmt.Sprintf("listen: %q\njetstream { store_dir: %q }\n", s.Addr, s.dir)
	s.command = []string{server, "--config", s.write("nats.conf", base+strings.Join(config, "\n"))}
	s.URL = "nats://" + s.Addr
	s.Start()
	return s
}

const pingStatement = "SELECT 1"

func (s *Server) url(scheme string) string {
	return scheme + "://" + User + ":" + Password + "@" + s.Addr + "/test"
}

func (s *Server) urlOf(database string) string { return strings.TrimSuffix(s.URL, "test") + database }

// Start starts a stopped server, and waits until it answers.
func (s *Server) Start() {
	cmd, done := s.unprivileged(s.command), make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &s.log, &s.log, 10*time.Second
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.process, s.done = cmd, done
	go func() {
		_ = cmd.Wait()
		close(done)
	}()
	clitest.Await(s.t, s.command[0]+" to answer", func() bool {
		select {
		case <-done:
			s.t.Fatalf("%s ended:\n%s", s.command[0], s.log.String())
		case <-time.After(50 * time.Millisecond):
		}
		return s.answers()
	})
}

func (s *Server) answers() bool {
	if s.client != nil {
		return s.client(s.ping, pingStatement).Run() == nil
	}
	conn, err := net.Dial("tcp", s.Addr)
	return err == nil && conn.Close() == nil
}

// Stop ends the server as a crash would. Committed data survives.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(s.halt)
		<-s.done
		s.process = nil
	}
}

// Restart is Stop and Start.
func (s *Server) Restart() {
	s.Stop()
	s.Start()
}

// NewDatabase creates an empty SQL database, and returns its URL.
func (s *Server) NewDatabase(t testing.TB) string {
	name := "test" + strconv.FormatInt(s.databases.Add(1), 10)
	s.Query(t, "CREATE DATABASE "+name)
	return s.urlOf(name)
}

// Query runs SQL in the database test, or a Redis command, with the server's own
// client. It returns a line for each row, with | between values and NULL for
// null. MariaDB too takes names in double quotes here.
func (s *Server) Query(t testing.TB, statement string) string { return s.QueryIn(t, s.URL, statement) }

// QueryIn is Query in the database of a URL from NewDatabase.
func (s *Server) QueryIn(t testing.TB, url, statement string) string {
	t.Helper()
	var complaint strings.Builder
	cmd := s.client(url[strings.LastIndex(url, "/")+1:], statement)
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", statement, err, output, &complaint)
	}
	return strings.ReplaceAll(strings.TrimSuffix(string(output), "\n"), "\t", "|")
}
