package libraries

import (
	"testing"

	"github.com/dlclark/regexp2/v2"

	"datastash/internal/base/regex"
)

// accessLogPattern has the lookaround and atomic groups of grok's COMBINEDAPACHELOG,
// in the syntax that both engines share.
const accessLogPattern = `(?<client>(?<![0-9])(?:` + octet + `\.){3}` + octet + `(?![0-9])|\b[0-9A-Za-z][0-9A-Za-z-]{0,62}(?:\.[0-9A-Za-z][0-9A-Za-z-]{0,62})*\.?)` +
	` (?<ident>[a-zA-Z0-9._-]+) (?<auth>[a-zA-Z0-9._-]+) \[(?<time>[0-9]{1,2}/[A-Za-z]{3}/(?>[0-9][0-9]){1,2}(?::[0-5][0-9]){3} [+-]?[0-9]+)\]` +
	` "(?:(?<verb>\b\w+\b) (?<request>\S+)(?: HTTP/(?<version>` + number + `))?|(?<raw>.*?))"` +
	` (?<status>` + number + `) (?:(?<bytes>` + number + `)|-) (?<referrer>` + quoted + `) (?<agent>` + quoted + `)`

const (
	octet  = `(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]{1,2})`
	number = `(?<![0-9.+-])(?>[+-]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+))`
	quoted = `(?>(?<!\\)(?>"(?>\\.|[^\\"]+)+"|""))`

	accessLogLine = `203.0.113.195 - frank [10/Oct/2026:13:55:36 -0700] "GET /shop/items/4711?ref=home HTTP/1.1" 200 2326 ` +
		`"https://www.example.com/start.html" "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36"`
)

func BenchmarkRegex(b *testing.B) {
	b.Run("match", func(b *testing.B) { compareRegex(b, accessLogLine, true) })
	b.Run("near-miss", func(b *testing.B) { compareRegex(b, accessLogLine[:len(accessLogLine)-1], false) })
}

// compareRegex compares the group offsets in line, which is ASCII so that bytes and runes agree.
func compareRegex(b *testing.B, line string, expectMatch bool) {
	ours, err := regex.Compile(accessLogPattern)
	requireNoError(b, err)
	library, err := regexp2.Compile(accessLogPattern)
	requireNoError(b, err)
	runes := []rune(line)
	ourOffsets, libraryOffsets := []int{}, []int{}
	compareResults(b, func() []int {
		ourOffsets, err = ours.Find(ourOffsets, line, 0)
		if err != nil || len(ourOffsets) > 0 != expectMatch {
			b.Fatalf("Find returned %v, %v", ourOffsets, err)
		}
		return ourOffsets
	}, func() []int {
		libraryOffsets = libraryOffsets[:0]
		err := library.FindRunesMatches(runes, 0, func(match regexp2.MatchView) bool {
			for group := range match.GroupCount() {
				start, length, matched := match.GroupRange(group)
				if !matched {
					start, length = -1, 0
				}
				libraryOffsets = append(libraryOffsets, start, start+length)
			}
			return false
		})
		if err != nil {
			b.Fatal(err)
		}
		return libraryOffsets
	})
}
