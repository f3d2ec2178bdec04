package grok

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"datastash/event"
)

// accessLines vary, so that the processor cannot learn one line's branches.
func accessLines(change func(string) string) []string {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	lines := make([]string, 4096)
	for i := range lines {
		lines[i] = change(fmt.Sprintf(`192.0.2.%d - - [%02d/Mar/2026:10:%02d:%02d +0000] "%s /%s?id=%d HTTP/1.1" %s %d "https://shop.example/%s" "%s"`,
			random.IntN(256), 1+i/2000, i/1200, i/20%60, pick("GET", "GET", "POST"), pick("lamp", "steel/kettle", "kids/travel/mug"),
			random.IntN(1e6), pick("200", "304", "404"), random.IntN(9e4), pick("home", "wireless", "toys"),
			pick("curl/8.5.0", "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36")))
	}
	return lines
}

func BenchmarkApply(b *testing.B) {
	const syslog = "Oct 10 13:55:36 web-7 sshd[2817]: Accepted publickey for deploy from 198.51.100.23 port 50412 ssh2"
	access, count := accessLines(strings.Clone), 0
	for _, c := range []struct {
		name, pattern string
		ecs           bool
		lines         []string
	}{
		{"access", "%{COMBINEDAPACHELOG}", false, access},
		{"access/ECS", "%{COMBINEDAPACHELOG}", true, access},
		{"access/other lines", "%{COMBINEDAPACHELOG}", false, []string{syslog}},
		{"access/cut lines", "%{COMBINEDAPACHELOG}", false, accessLines(func(s string) string { return s[:len(s)-1] })},
		{"access/every other cut", "%{COMBINEDAPACHELOG}", false, accessLines(func(s string) string { count++; return s[:len(s)-count%2] })},
		{"syslog", "%{SYSLOGLINE}", false, []string{syslog}},
		{"syslog/other lines", "%{SYSLOGLINE}", false, access},
		{"java", `%{TIMESTAMP_ISO8601:time} +%{LOGLEVEL:level} \[%{DATA:thread}\] %{JAVACLASS:class} - %{GREEDYDATA:text}`, false,
			[]string{"2026-02-23 10:00:00,123  WARN [pool-1-thread-3] org.example.shop.Basket - the basket was empty at checkout"}},
		{"lazy/miss", `%{DATA:a} %{DATA:b} %{DATA:c} %{DATA:d} %{INT:e}$`, false, access},
		{"middle", `from %{IP:client} port %{INT:port:int}`, false, []string{syslog}},
		{"anywhere", `%{IP:client}`, false, []string{syslog}},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := mustCompile(b, NewLibrary(c.ecs), c.pattern).NewMatcher()
			var batch event.Batch
			for i := 0; b.Loop(); i++ {
				if i%128 == 0 {
					batch.Reset()
				}
				m.Apply(batch.NewEvent(), c.lines[i%len(c.lines)])
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		mustCompile(b, NewLibrary(false), "%{COMBINEDAPACHELOG}")
	}
}
