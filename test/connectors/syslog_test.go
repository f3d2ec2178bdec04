package connectors_test

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func syslogInput(options string) string {
	return `input { syslog { ` + local + `port => 0 ` + options + ` } }`
}

func TestSyslogFromLogger(t *testing.T) {
	t.Parallel()
	logger := clitest.RequireExecutable(t, "logger")
	r := serve(t, t.TempDir(), syslogInput("")+toJSON)
	r.awaitLog("listens on udp")
	for i, flags := range []string{"--udp --rfc3164", "--udp --rfc5424", "--tcp --rfc3164", "--tcp --rfc5424", "--tcp --octet-count", "--tcp --rfc3164 --octet-count"} {
		args := append(strings.Fields(flags), "-n", "127.0.0.1", "-P", r.port, "-t", "shop", "--id=42", "-p", "local3.err", "paid [in full] é")
		if out, err := exec.Command(logger, args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		has(t, r.awaitLines(i + 1)[i], "message", `"paid [in full] é"`, "program", `"shop"`, "pid", `"42"`, "host", `"127.0.0.1"`, "tags", "",
			"priority", "155", "facility", "19", "facility_label", `"local3"`, "severity", "3", "severity_label", `"Error"`)
	}
	r.stop()
}

func TestSyslogFields(t *testing.T) {
	const failed = `["_grokparsefailure_sysloginput"]`
	for _, c := range []struct {
		name, options, line string
		want                []string
	}{
		{"unparsed", "", "just text\r", []string{"message", `"just text"`, "priority", "13", "severity_label", `"Notice"`, "tags", failed}},
		{"unparsed with a priority", "", "<11>just text", []string{"message", `"<11>just text"`, "priority", "11", "tags", failed}},
		{"digits first", "", "404 not found", []string{"message", `"404 not found"`}},
		{"priority 0 and a zone", `timezone => "Asia/Tokyo"`, "<0>2020-03-01T09:00:00 db kernel: panic",
			[]string{"@timestamp", `"2020-03-01T00:00:00.000Z"`, "severity_label", `"Emergency"`, "logsource", `"db"`, "tags", ""}},
		{"padded day", "use_labels => false", "<13>Feb  3 10:00:00 db cron[7]: ran", []string{"timestamp", `"Feb  3 10:00:00"`, "tags", "", "facility_label", ""}},
		{"structured data", "", `<165>1 2020-03-01T09:00:00.000003+01:00 db app - ID4 [a@1 x="\"]"][b@1] ` + "\uFEFFhello",
			[]string{"@timestamp", `"2020-03-01T08:00:00.000003Z"`, "msgid", `"ID4"`, "structured_data", `"[a@1 x=\"\\\"]\"][b@1]"`, "message", `"hello"`, "pid", ""}},
		{"ecs", "ecs_compatibility => v8", "<34>Oct 11 22:14:15 db su[9]: failed", []string{"log.syslog.priority", "34", "log.syslog.facility.code", "4",
			"log.syslog.severity.name", `"Critical"`, "host.hostname", `"db"`, "host.ip", `"127.0.0.1"`, "process.pid", "9", "timestamp", ""}},
		{"ecs 5424", "ecs_compatibility => v8", "<34>1 - db su 9 - - failed", []string{"message", `"failed"`, "process.name", `"su"`, "process.pid", "9"}},
		{"own pattern", `codec => json syslog_field => "raw" grok_pattern => "<%{INT:priority}>%{WORD:word}"`, `{"raw":"<9>hi"}`, []string{"word", `"hi"`, "facility", "1"}},
		{"counted lines", "", "31 <13>1 - db app - - - two\nlines.", []string{"message", `"two\nlines."`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := serve(t, t.TempDir(), syslogInput(c.options)+toJSON)
			send(t, r.addr, c.line+"\n")
			r.stop()
			has(t, strings.Join(r.lines(), ""), c.want...)
		})
	}
}

func TestSyslogSurvivesItsSenders(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), syslogInput("max_line_bytes => 50")+toLines)
	send(t, r.addr, "5 <1>ab99999 <1>")
	r.awaitLog("more than max_line_bytes")
	send(t, r.addr, "5 <1>cd9 <1>")
	r.awaitLog("in the middle of a message")
	io.WriteString(dial(t, "tcp", r.addr), "5 <1>ef")
	exactly(t, r.awaitLines(3), []string{"<1>ab", "<1>cd", "<1>ef"})
	r.stop()
}
