//go:build linux

package stored_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

const (
	fileInput = `input { file { path => "people.csv" start_position => "beginning" } }`
	csvToFile = `filter { csv { autodetect_column_names => true } }
		output { file { path => "out.txt" codec => line { format => "%{id}:%{name}" } } }`
)

func TestPositions(t *testing.T) {
	args := []string{"--once", "-e", fileInput + csvToFile}
	record := func(t *testing.T) {
		writeFile(t, "people.csv", "id,name\n1,Ann\n2,Bob\n")
		runCommand(t, 0, args...)
	}
	testFixtures(t, record, func(t *testing.T) {
		writeFile(t, "people.csv", readFile(t, "people.csv")+"3,Cy\n")
		for range 2 {
			runCommand(t, 0, args...)
			assertEqual(t, readFile(t, "out.txt"), "1:Ann\n2:Bob\n3:Cy\n")
		}
	})
}

func TestRedoFile(t *testing.T) {
	record := func(t *testing.T) {
		writeFile(t, "people.csv", "id,name\n1,Ann\n2,Bob\n3,Cy\n")
		process := clitest.Start(t, workDir, "-e", fileInput+csvToFile)
		waitForText(t, "out.txt", "3:Cy\n")
		process.Stop(os.Kill)
		// Truncate both files to their content at a crash in the middle of the append.
		positions := findFile(t, ".state/datastash/positions/*.jsonl")
		journal := readFile(t, positions)
		intent := strings.LastIndex(journal, `"appends"`)
		writeFile(t, positions, journal[:intent+strings.Index(journal[intent:], "\n")+1])
		writeFile(t, "out.txt", "1:Ann\n2:B")
	}
	testFixtures(t, record, func(t *testing.T) {
		for range 2 {
			runCommand(t, 0, "--once", "-e", fileInput+csvToFile)
			assertEqual(t, readFile(t, "out.txt"), "1:Ann\n2:Bob\n3:Cy\n")
		}
	})
}

func TestRejects(t *testing.T) {
	const output = `output { file { path => "out.txt" codec => line { format => "%{id}:%{name}:%{type}:%{tags}:%{site}" } } }`
	const filter = `filter { csv { autodetect_column_names => true } }`
	record := func(t *testing.T) {
		writeFile(t, "people.csv", "id,name\n1,Ann\n2,Smith, Jo\n3,Cy\n4,Di\n")
		runCommand(t, 3, "--once", "--rejects", "rejects.jsonl", "-e", `input { file {
			path => "people.csv" start_position => "beginning" type => "person" tags => ["nightly"] add_field => { site => "north" }
		} }`+filter+output)
		requireNoError(t, os.Remove("out.txt"))
		hostname, err := os.Hostname()
		requireNoError(t, err)
		writeFile(t, "rejects.jsonl", strings.ReplaceAll(readFile(t, "rejects.jsonl"), `:"`+hostname+`"`, `:"host"`))
	}
	testFixtures(t, record, func(t *testing.T) {
		writeFile(t, "corrected.jsonl", strings.ReplaceAll(readFile(t, "rejects.jsonl"), "Smith, Jo", "Jo Smith"))
		for range 2 {
			runCommand(t, 0, "--once", "-e", `input { dead_letter_queue { path => "corrected.jsonl" } }`+filter+output)
			assertEqual(t, readFile(t, "out.txt"), "2:Jo Smith:person:nightly:north\n")
		}
	})
}

func TestJDBCPosition(t *testing.T) {
	args := []string{"--once", "-e", `input { jdbc {
			jdbc_connection_string => "jdbc:sqlite:data.db"
			statement => "SELECT * FROM orders WHERE day > :sql_last_value ORDER BY day"
			use_column_value => true
			tracking_column => "day"
		} }
		output { file { path => "out.txt" codec => line { format => "%{id}" } } }`}
	record := func(t *testing.T) {
		queryDatabase(t, "CREATE TABLE orders (id INTEGER, day INTEGER)")
		queryDatabase(t, "INSERT INTO orders VALUES (1, 10), (2, 11)")
		runCommand(t, 0, args...)
	}
	testFixtures(t, record, func(t *testing.T) {
		queryDatabase(t, "INSERT INTO orders VALUES (3, 11), (4, 12)")
		for range 2 {
			runCommand(t, 0, args...)
			assertEqual(t, readFile(t, "out.txt"), "1\n2\n3\n4\n")
		}
	})
}

// queuedPipeline has a tcp and a syslog input, both behind the disk queue.
type queuedPipeline struct {
	*clitest.Process
	tcpAddress, syslogAddress *net.TCPAddr
}

func startQueuedPipeline(t *testing.T, syslogOptions, output string) queuedPipeline {
	p := queuedPipeline{tcpAddress: findFreeAddress(t), syslogAddress: findFreeAddress(t)}
	config := fmt.Sprintf(`input {
			tcp { host => "127.0.0.1" port => %d codec => json_lines }
			syslog { host => "127.0.0.1" port => %d %s }
		}
		output { %s }`, p.tcpAddress.Port, p.syslogAddress.Port, syslogOptions, output)
	p.Process = clitest.Start(t, workDir, "--queue.type", "persisted", "-e", config)
	return p
}

func sendLine(t *testing.T, address *net.TCPAddr, line string) {
	t.Helper()
	clitest.Await(t, "a listener on "+address.String(), func() bool {
		connection, err := net.Dial("tcp", address.String())
		if err != nil {
			return false
		}
		defer connection.Close()
		_, err = io.WriteString(connection, line+"\n")
		return err == nil
	})
}

func waitForQueuedText(t *testing.T, text string) {
	t.Helper()
	clitest.Await(t, text+" in a queue segment", func() bool {
		paths, err := filepath.Glob(".state/datastash/queue/*/*/*")
		requireNoError(t, err)
		return slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(readFile(t, path), text) })
	})
}

func TestQueue(t *testing.T) {
	record := func(t *testing.T) {
		api := startAPI(t)
		api.setLimit(1)
		p := startQueuedPipeline(t, `severity_labels => ["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"]`,
			`http { url => "`+apiURL+`" http_method => "post" }`)
		sendLine(t, p.tcpAddress, `{"message":"delivered","severity_label":"a"}`)
		clitest.Await(t, "the queue position", func() bool {
			paths, _ := filepath.Glob(".state/datastash/queue/*/tcp*/position.jsonl")
			return len(paths) == 1 && strings.Contains(readFile(t, paths[0]), "offset")
		})
		sendLine(t, p.tcpAddress, `{"message":"pending json","severity_label":"b"}`)
		sendLine(t, p.syslogAddress, "<13>Jan  2 03:04:05 web cron: pending syslog")
		waitForQueuedText(t, "pending json")
		waitForQueuedText(t, "pending syslog")
		p.Stop(os.Kill)
	}
	testFixtures(t, record, func(t *testing.T) {
		expected := []string{"b:pending json", "s5:pending syslog"}
		for _, message := range []string{"x first run", "x second run"} {
			// A queued block is decoded with the options it was received under.
			p := startQueuedPipeline(t, "", `file { path => "out.txt" codec => line { format => "%{severity_label}:%{message}" } }`)
			sendLine(t, p.tcpAddress, `{"message":"`+message+`","severity_label":"x"}`)
			waitForText(t, "out.txt", message)
			waitForText(t, "out.txt", "pending syslog")
			assertEqual(t, p.Stop(os.Interrupt).Status, 0)
			expected = append(expected, "x:"+message)
			lines := strings.Split(strings.TrimSpace(readFile(t, "out.txt")), "\n")
			slices.Sort(lines)
			assertEqual(t, strings.Join(lines, "\n"), strings.Join(expected, "\n"))
		}
	})
}
