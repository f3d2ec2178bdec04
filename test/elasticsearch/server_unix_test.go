//go:build unix

package elasticsearch_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

// openSearch is a real single node on loopback.
type openSearch struct {
	t         *testing.T
	url       string
	home, dir string
	cmd       *exec.Cmd
	ended     chan struct{}
}

// nobody runs the server if the tests run as root, which it refuses to be.
const nobody = 65534

// startOpenSearch finds the server under OPENSEARCH_HOME, or else on the PATH.
func startOpenSearch(t *testing.T) *openSearch {
	clitest.SkipIfShort(t, "starts a server")
	program := "opensearch"
	if home := os.Getenv("OPENSEARCH_HOME"); home != "" {
		program = filepath.Join(home, "bin", program)
	}
	program, err := filepath.EvalSymlinks(clitest.RequireExecutable(t, program))
	check(t, err)
	dir, err := os.MkdirTemp("", "opensearch") // t.TempDir is closed to other users
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o777))
	port := freePort(t)
	s := &openSearch{t: t, url: fmt.Sprintf("http://127.0.0.1:%d", port), home: filepath.Dir(filepath.Dir(program)), dir: dir}

	// The server may only read and write what is in a home of its own.
	check(t, os.CopyFS(filepath.Join(dir, "bin"), os.DirFS(filepath.Join(s.home, "bin"))))
	for _, name := range []string{"lib", "agent"} {
		check(t, os.Symlink(filepath.Join(s.home, name), filepath.Join(dir, name)))
	}
	for _, name := range []string{"config", "modules", "plugins", "tmp"} {
		check(t, os.Mkdir(filepath.Join(dir, name), 0o777))
		check(t, os.Chmod(filepath.Join(dir, name), 0o777))
	}
	for _, name := range []string{"transport-netty4", "lang-painless", "ingest-common"} {
		check(t, os.CopyFS(filepath.Join(dir, "modules", name), os.DirFS(filepath.Join(s.home, "modules", name))))
	}
	options := "-Xms256m\n-Xmx256m\n-XX:+UseSerialGC\n-XX:TieredStopAtLevel=1\n-Djava.io.tmpdir=" + filepath.Join(dir, "tmp") + "\n"
	for line := range strings.Lines(clitest.Read(t, s.home, "config/jvm.options")) {
		if strings.Contains(line, "-javaagent") || strings.Contains(line, "--add-modules") || strings.Contains(line, "security.manager") {
			options += line
		}
	}
	clitest.Write(t, dir, "config/jvm.options", options)
	clitest.Write(t, dir, "config/log4j2.properties", clitest.Read(t, s.home, "config/log4j2.properties"))
	clitest.Write(t, dir, "config/opensearch.yml", fmt.Sprintf(`discovery.type: single-node
network.host: 127.0.0.1
http.port: %d
transport.port: 0
cluster.routing.allocation.disk.threshold_enabled: false
`, port))
	t.Cleanup(s.kill)
	s.start()
	return s
}

func (s *openSearch) start() {
	var output clitest.Output
	cmd, ended := exec.Command(filepath.Join(s.dir, "bin", "opensearch")), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &output, &output
	cmd.Env = append(os.Environ(), "OPENSEARCH_HOME="+s.dir, "OPENSEARCH_PATH_CONF="+filepath.Join(s.dir, "config"),
		"OPENSEARCH_TMPDIR="+filepath.Join(s.dir, "tmp"))
	// The official archive holds its Java, and conda puts one beside the server.
	for _, java := range []string{"jdk", "../../lib/jvm"} {
		if _, err := os.Stat(filepath.Join(s.home, java, "bin", "java")); err == nil {
			cmd.Env = append(cmd.Env, "OPENSEARCH_JAVA_HOME="+filepath.Join(s.home, java))
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	check(s.t, cmd.Start())
	s.cmd, s.ended = cmd, ended
	go func() {
		cmd.Wait()
		close(ended)
	}()
	for deadline := time.After(5 * time.Minute); !strings.Contains(s.ask("GET", "/_cluster/health?wait_for_status=yellow"), `"timed_out":false`); {
		select {
		case <-ended:
			s.t.Fatalf("OpenSearch ended:\n%s", output.String())
		case <-deadline:
			s.t.Fatalf("OpenSearch did not start:\n%s", output.String())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (s *openSearch) kill() {
	if s.cmd != nil {
		syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL)
		<-s.ended
		s.cmd = nil
	}
}

// ask returns the server's answer, or why there is none.
func (s *openSearch) ask(method, path string) string {
	request, _ := http.NewRequest(method, s.url+path, nil)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return string(body)
}

func (s *openSearch) putJSON(path, body string) {
	request, _ := http.NewRequest(http.MethodPut, s.url+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		s.t.Errorf("PUT %s: %s", path, response.Status)
	}
}

func (s *openSearch) count(index string) (n int) {
	s.ask("POST", "/"+index+"/_refresh")
	fmt.Sscanf(s.ask("GET", "/"+index+"/_count"), `{"count":%d`, &n)
	return n
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
