package diag

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const secretName = `(?i:[\w.-]*(?:pass(?:word|wd|phrase)?|secret|token|key|auth|authorization|credentials|cookie|signature))`

// secret captures what is to be hidden. Its pattern is slow, and is tried only
// on text that holds one of the signs, in any case.
type secret struct {
	signs   []string
	pattern *regexp.Regexp
}

var secrets = sync.OnceValue(func() []secret {
	at, names := []string{"@"}, strings.Fields("pas secret token key auth credentials cookie signature")
	return []secret{
		{at, regexp.MustCompile(`://[^/\s:"'@]*:([^\s"']*)@`)},
		{at, regexp.MustCompile(`://([^/\s:"'@]{16,})@`)},
		{[]string{"="}, regexp.MustCompile(`[?&;][\w.%\[\]-]+=([^&;\s"']*[^&;\s"':,)])`)},
		{[]string{"bearer ", "basic ", "apikey "}, regexp.MustCompile(`\b(?:Bearer|Basic|ApiKey) ([\w.~+/=-]{4,})`)},
		{names, regexp.MustCompile(`(?:` + secretName + `\s*(?:=>|[=:])|` + secretName + `["']\s*(?:=>|:))\s*\[?\s*(?:"((?:\\.|[^"])*)|'([^']*))`)},
		{names, regexp.MustCompile(secretName + `\s*=>\s*(\w[\w./+*-]*)`)},
		{names, regexp.MustCompile(`(?i:authorization|api[_-]key|x-[\w-]*(?:key|token))["']\s*,\s*["']([^"']*)`)}, // a hash written as an array
		{at, regexp.MustCompile(`\w:([^\s"']*)@(?:tcp|unix)\(`)},                                                  // a MySQL DSN
		{names, regexp.MustCompile(`(?i:pas+w[or]{0,2}d|secret|credentials|authorization|api[_-]key)(?:=| = |: +)([^\s"'>][^\s"']*)`)},
	}
})

var (
	urls        = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`https?://[^/\s"']+(/[^\s"'?]*)`) })
	opaqueWords = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9]{20,}`) })
)

// Redact hides what looks like a password or token in a message or a line of
// config: a URL's password, query values and long opaque path parts, and the
// values of options and headers with telling names. Offsets stay the same.
func Redact(s string) string {
	if !strings.ContainsAny(s, "=:") && !strings.Contains(s, "Bearer ") {
		return s
	}
	out := []byte(s)
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			out[i] = '*'
		}
	}
	folded := strings.ToLower(strings.ToUpper(s))
	for _, secret := range secrets() {
		if !slices.ContainsFunc(secret.signs, func(sign string) bool { return strings.Contains(folded, sign) }) {
			continue
		}
		for _, m := range secret.pattern.FindAllStringSubmatchIndex(s, -1) {
			for group := 2; group < len(m); group += 2 {
				hide(m[group], m[group+1])
			}
		}
	}
	for _, path := range urls().FindAllStringSubmatchIndex(s, -1) {
		for _, m := range opaqueWords().FindAllStringIndex(s[path[2]:path[3]], -1) {
			hide(path[2]+m[0], path[2]+m[1])
		}
	}
	return string(out)
}
