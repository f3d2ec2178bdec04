package regex

import (
	"fmt"
	"strings"
	"testing"
)

const (
	accessLine = `203.0.113.195 - frank [10/Oct/2026:13:55:36 -0700] "GET /shop/items/4711?ref=home HTTP/1.1" 200 2326 ` +
		`"https://www.example.com/start.html" "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36"`
	syslogLine = `Oct 10 13:55:36 web-7 sshd[2817]: Accepted publickey for deploy from 198.51.100.23 port 50412 ssh2: ` +
		`the session was opened for the user after the second attempt, and the previous one was closed by the remote side of the connection at 13:55`
)

// accessLog has the shape and the size of grok's pattern for a combined access
// log: a choice of IPv6, IPv4 and host name, lookaround and atomic groups.
var accessLog = func() string {
	const (
		octet  = `(?:25[0-5]|2[0-4]\d|[01]?\d{1,2})`
		quad   = octet + `\.` + octet + `\.` + octet + `\.` + octet
		label  = `[0-9A-Za-z][0-9A-Za-z-]{0,62}`
		number = `(?<![0-9.+-])(?>[+-]?(?:\d+(?:\.\d+)?|\.\d+))`
		quoted = `(?>(?<!\\)(?>"(?>\\.|[^\\"]+)+"|""|'(?>\\.|[^\\']+)+'|''))`
		user   = `[\w.-]+`
		month  = `\b(?:[Jj]an(?:uary)?|[Ff]eb(?:ruary)?|[Mm]ar(?:ch)?|[Aa]pr(?:il)?|[Mm]ay|[Jj]une?|[Jj]uly?|[Aa]ug(?:ust)?|` +
			`[Ss]ep(?:tember)?|[Oo]ct(?:ober)?|[Nn]ov(?:ember)?|[Dd]ec(?:ember)?)\b`
		date = `(?:0[1-9]|[12]\d|3[01]|[1-9])/` + month + `/(?>\d\d){1,2}:` +
			`(?<!\d)(?:2[0-3]|[01]?\d):[0-5]\d:(?:[0-5]?\d|60)(?:[:.,]\d+)?(?!\d) [+-]?\d+`
	)
	v6 := []string{`(?:\h{1,4}:){7}(?:\h{1,4}|:)`}
	for n := 6; n >= 1; n-- {
		v6 = append(v6, fmt.Sprintf(`(?:\h{1,4}:){%d}(?:(?::\h{1,4}){1,%d}|(?::\h{1,4}){0,%d}:%s|:)`, n, 7-n, 6-n, quad))
	}
	v6 = append(v6, `:(?:(?::\h{1,4}){1,7}|(?::\h{1,4}){0,5}:`+quad+`|:)`)
	host := `(?:` + strings.Join(v6, "|") + `)(?:%.+)?|(?<!\d)` + quad + `(?!\d)|\b` + label + `(?:\.` + label + `)*(?:\.?|\b)`
	return `(?<client>` + host + `) (?<ident>[a-zA-Z][\w.+=:-]+@` + label + `|` + user + `) (?<auth>[a-zA-Z][\w.+=:-]+@` + label + `|` + user +
		`) \[(?<time>` + date + `)\] "(?:(?<verb>\b\w+\b) (?<request>\S+)(?: HTTP/(?<version>` + number + `))?|(?<raw>.*?))" ` +
		`(?<status>` + number + `) (?:(?<bytes>` + number + `)|-) (?<referrer>` + quoted + `) (?<agent>` + quoted + `)`
}()

func BenchmarkFind(b *testing.B) {
	for _, c := range []struct {
		name, pattern, subject string
		found                  bool
	}{
		{"access", accessLog, accessLine, true},
		{"access/other line", accessLog, syslogLine, false},
		{"access/cut line", accessLog, accessLine[:len(accessLine)-1], false},
		{"syslog", `(?<time>\w{3} +\d+ [\d:]+) (?<host>\S+) (?<program>.*?)(?:\[(?<pid>\d+)\])?: (?<text>.*)`, syslogLine, true},
		{"backreference", `(\d\d):\d\d:\d\d .* \1:`, syslogLine, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := mustCompile(b, c.pattern)
			var groups []int
			for b.Loop() {
				groups, _ = r.Find(groups, c.subject, 0)
			}
			if len(groups) > 0 != c.found {
				b.Fatalf("got %v", groups)
			}
		})
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, pattern := range []string{`^#`, `^Oct`, `^\s*$`, `error|warn`, `(?i)error|warn`, `closed`, `\d+\.\d+\.\d+\.\d+`} {
		b.Run(pattern, func(b *testing.B) {
			r := mustCompile(b, pattern)
			for b.Loop() {
				r.Match(syslogLine)
			}
		})
	}
}

func BenchmarkReplace(b *testing.B) {
	for _, c := range []struct{ name, pattern, replacement, subject string }{
		{"class", `[\\?#=]`, ``, "ab?cd=ef#g"},
		{"class/no match", `[\\?#=]`, ``, "abcdefghij"},
		{"class/to text", `[ -]`, `_`, "ab cd-ef g"},
		{"run", `\s+`, ` `, "ab  cd\tefg"},
		{"trim", `^\s+|\s+$`, ``, " abcdefgh "},
		{"groups", `(\d+)/(\d+)/(\d+)`, `\3-\2-\1`, "10/11/2026"},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := mustCompile(b, c.pattern).Replacer(c.replacement)
			var out []byte
			for b.Loop() {
				out, _, _ = p.Append(out[:0], c.subject)
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		mustCompile(b, accessLog)
	}
}
