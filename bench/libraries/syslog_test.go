package libraries

import (
	"log/slog"
	"testing"

	librarysyslog "github.com/leodido/go-syslog/v4/rfc3164"

	"datastash/event"
	"datastash/internal/connector/syslog"
	"datastash/plugin"
)

func BenchmarkSyslog(b *testing.B) {
	const line = `<38>Oct 10 13:55:36 web-7 sshd[2817]: Accepted publickey for deploy from 198.51.100.23 port 50412 ssh2`
	newFilter, err := syslog.NewParsers(&plugin.Env{Log: slog.Default()}, syslog.Options{Field: "message", Timezone: "UTC", Locale: "en"})
	requireNoError(b, err)
	ours := newFilter()
	library := librarysyslog.NewParser(librarysyslog.WithYear(librarysyslog.CurrentYear{}))

	var batch event.Batch
	host, program, message := event.KeyOf("logsource"), event.KeyOf("program"), event.KeyOf("message")
	data := []byte(line)
	compareResults(b, func() [3]string {
		batch.Reset()
		e := batch.NewEvent()
		e.Append(message, event.String(line))
		batch.Events = append(batch.Events[:0], e)
		ours.Filter(&batch)
		return [3]string{batch.Text(*e.Lookup(host)), batch.Text(*e.Lookup(program)), batch.Text(*e.Lookup(message))}
	}, func() [3]string {
		parsed, err := library.Parse(data)
		if err != nil {
			b.Fatal(err)
		}
		fields := parsed.(*librarysyslog.SyslogMessage)
		return [3]string{*fields.Hostname, *fields.Appname, *fields.Message}
	})
}
