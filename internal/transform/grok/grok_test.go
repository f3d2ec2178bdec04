package grok

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	legacy "github.com/Jeffail/grok"

	"datastash/event"
)

func mustCompile(t testing.TB, l *Library, pattern string) *Pattern {
	t.Helper()
	p, err := l.Compile(pattern, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// captured returns the fields that a pattern finds, as JSON without braces or quotes.
func captured(p *Pattern, text string) string {
	e := new(event.Batch).NewEvent()
	if matched, _ := p.NewMatcher().Apply(e, text); !matched {
		return "no match"
	}
	json := e.AppendJSON(nil)
	return strings.ReplaceAll(string(json[1:len(json)-1]), `"`, "")
}

func TestDefinitions(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"NUMBER", "v-1.5.2", "-1.5"}, {"NUMBER", "x .5", ".5"}, {"NUMBER", "12.", "12"},
		{"BASE16NUM", "-0x1F.", "-0x1F"}, {"BASE16NUM", "ff", "ff"}, {"BASE16FLOAT", "0x1f.8", "0x1f.8"},
		{"QS", `\"a 'b\' c' d`, `'b\\' c'`}, {"QS", "``", "``"},
		{"IPV4", "300.1.1.1 010.0.249.255", "010.0.249.255"}, {"IPV4", "1.2.3.256 1.2.3.4", "1.2.3.4"},
		{"IP", "::ffff:192.0.2.1 x", "::ffff:192.0.2.1"}, {"IP", "fe80::1%eth0", "fe80::1%eth0"},
		{"UNIXPATH", "in /tmp/é//a.b c", "/tmp/é//a.b"}, {"WINPATH", `C:\My Files\a.txt`, `C:\\My Files\\a.txt`},
		{"URIPATH", "/a&b/?c", "/a&b/"}, {"URI", "git+ssh://me@host/x?y", "git+ssh://me@host/x?y"},
		{"MONTH", "3 mär", "mär"}, {"MONTH", "Juli", "Juli"}, {"MONTH", "Marx May", "May"},
		{"TIME", "at 9:05:60.25 x", "9:05:60.25"}, {"LOGLEVEL", "INFORMATION", "INFORMATION"}, {"LOGLEVEL", "emerg", "emerg"},
		{"TIMESTAMP_ISO8601", "2026-1-5T09:05+01:00", "2026-1-5T09:05+01:00"}, {"TZ", "AST", "AST"},
	} {
		for _, ecs := range []bool{false, true} {
			if got := captured(mustCompile(t, NewLibrary(ecs), "%{"+c.name+":v}"), c.text); got != "v:"+c.want {
				t.Errorf("%s in %q: got %s, want %s", c.name, c.text, got, c.want)
			}
		}
	}
}

func TestFormats(t *testing.T) {
	for _, c := range []struct{ name, text, legacy, ecs string }{
		{"COMMONAPACHELOG", `::1 - al@b.c [01/Mar/2026:00:00:01 -0500] "-" - -`,
			"clientip:::1,ident:-,auth:al@b.c,timestamp:01/Mar/2026:00:00:01 -0500,rawrequest:-",
			"source:{address:::1},user:{name:al@b.c},timestamp:01/Mar/2026:00:00:01 -0500"},
		{"HTTPD_ERRORLOG", `[Mon Mar 02 10:00:00.5 2026] [core:warn] [pid 7] AH01: slow`,
			"timestamp:Mon Mar 02 10:00:00.5 2026,module:core,loglevel:warn,pid:7,errorcode:AH01,message:slow",
			"timestamp:Mon Mar 02 10:00:00.5 2026,apache:{error:{module:core}},log:{level:warn},process:{pid:7},error:{code:AH01},message:slow"},
		{"SYSLOG5424LINE", `<34>1 2026-10-11T22:14:15Z ::1 su 9 ID47 - failed`,
			"syslog5424_pri:34,syslog5424_ver:1,syslog5424_ts:2026-10-11T22:14:15Z,syslog5424_host:::1,syslog5424_app:su,syslog5424_proc:9,syslog5424_msgid:ID47,syslog5424_msg:failed",
			"log:{syslog:{priority:34}},system:{syslog:{version:1}},timestamp:2026-10-11T22:14:15Z,host:{hostname:::1},process:{name:su,pid:9},event:{code:ID47},message:failed"},
		{"REDISMONLOG", `17.5 [0 192.0.2.1:99] "get" k`,
			"timestamp:17.5,database:0,client:192.0.2.1,port:99,command:get,params:k",
			"timestamp:17.5,redis:{database:{id:0},command:{name:get,args:k}},client:{ip:192.0.2.1,port:99}"},
		{"RCONTROLLER", `Shop#index`, "controller:Shop,action:index", "rails:{controller:{class:Shop,action:index}}"},
	} {
		for ecs, want := range map[bool]string{false: c.legacy, true: c.ecs} {
			if got := captured(mustCompile(t, NewLibrary(ecs), "%{"+c.name+"}"), c.text); got != want {
				t.Errorf("%s:\n got %s\nwant %s", c.name, got, want)
			}
		}
	}
}

// Some definitions are respelt only for speed, and must match what the plain ones do.
func TestRespeltDefinitionsAgree(t *testing.T) {
	plain := NewLibrary(false)
	for _, name := range []string{"MONTHDAY", "YEAR", "HOUR"} {
		plain.Define(name, legacy.DefaultPatterns[name])
	}
	plain.Define("SECOND", `(?:60|[0-5]?\d)(?:[.,:]\d+)?`)
	random := rand.New(rand.NewPCG(1, 2))
	for _, pattern := range []string{"%{MONTHDAY:a}%{HOUR:b}%{SECOND:c}", "%{YEAR:a}%{SECOND:b}:", "%{HOUR:a}%{MONTHDAY:b}$"} {
		fast, slow := mustCompile(t, NewLibrary(false), pattern), mustCompile(t, plain, pattern)
		for range 3000 {
			text := fmt.Sprintf("%03d:%d", random.IntN(1e5)>>random.IntN(9), random.IntN(700))
			if got, want := captured(fast, text), captured(slow, text); got != want {
				t.Fatalf("%s on %s: got %s, want %s", pattern, text, got, want)
			}
		}
	}
}

func TestIPv6AgreesWithNetip(t *testing.T) {
	p, random := mustCompile(t, NewLibrary(false), `\A%{IPV6}\z`), rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		groups := make([]string, 2+random.IntN(8))
		for i := range groups {
			groups[i] = []string{"", "0", "a1", "FFFF", "12", "7", "db8"}[random.IntN(7)]
		}
		text := strings.Join(groups, ":") + []string{"", "", ":", ":192.0.2.1", ":1.2.3.256", "12345"}[random.IntN(6)]
		_, err := netip.ParseAddr(text)
		if matched, _ := p.Regexp().Match(text); matched != (err == nil) {
			t.Fatalf("%s: matched %v, but netip says %v", text, matched, err)
		}
	}
}

// An update of the imported sets must not leave an edit without effect.
func TestEditsApply(t *testing.T) {
	for ecs, edits := range map[bool]map[string][]string{false: legacyEdits, true: ecsEdits} {
		all := getBuiltinSets(ecs)
		for name, pairs := range edits {
			first := all[slices.IndexFunc(all, func(s patternSet) bool { return s.definitions[name] != "" })]
			for pair := range slices.Chunk(pairs, 2) {
				if !strings.Contains(first.definitions[name], pair[0]) {
					t.Errorf("%s no longer holds %s", name, pair[0])
				}
			}
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`%{INT:[a][b]:int} (?<a>%{WORD})?%{`, "12 go%{")
	f.Add(`(%{DATA:x:float}`, "")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if p, err := NewLibrary(false).Compile(pattern, Options{KeepEmpty: true}); err == nil {
			captured(p, text)
		} else if err.Error() == "" {
			t.Error("the error says nothing")
		}
	})
}
