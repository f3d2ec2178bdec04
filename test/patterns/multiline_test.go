package patterns_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

const messageAndTags = `output { stdout { codec => line { format => "%{message}|%{tags}" } } }`

func TestMultiline(t *testing.T) {
	const none = "|%{tags}\n"
	for _, c := range []struct{ name, options, in, out string }{
		{"previous", `pattern => "^\s" what => previous`, " a\nb\n c\n d\ne", " a" + none + "b\n c\n d|multiline\ne" + none},
		{"next", `pattern => "\\$" what => next multiline_tag => "joined"`, "a\\\nb\nc\nd\\\n", "a\\\nb|joined\nc" + none + "d\\" + none},
		{"blank lines", `pattern => "^%{INT} " negate => true what => previous`, "1 a\n\nb\n\n2 c\n", "1 a\n\nb\n|multiline\n2 c" + none},
		{"Windows line ends", `pattern => ",$" what => next`, "\uFEFFa,\r\nb\r\nc\r\n", "a,\nb|multiline\nc" + none},
		{"charset", `pattern => "^é" what => previous charset => "ISO-8859-1" multiline_tag => ""`, "a\n\xe9\n", "a\né" + none},
		{"max_lines", `pattern => "^ " what => previous max_lines => 3`, "a\n b\n c\n d\n e\nf\n",
			"a\n b\n c|multiline,multiline_codec_max_lines_reached\n d\n e|multiline\nf" + none},
		{"max_bytes", `pattern => "^ " what => previous max_bytes => 5`, "ab\n cd\n e\n", "ab\n cd|multiline,multiline_codec_max_bytes_reached\n e" + none},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := clitest.Run(t, t.TempDir(), c.in, "-e", "input { stdin { codec => multiline { "+c.options+" } } }"+messageAndTags)
			if r.Stdout != c.out || r.Status != 0 {
				t.Errorf("status %d:\n got %q\nwant %q", r.Status, r.Stdout, c.out)
			}
		})
	}
}

func TestMultilineAcrossBlocksAndFiles(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	want := map[string]bool{}
	for _, name := range []string{"a.log", "b.log"} {
		var file strings.Builder
		for i := range 5000 {
			record := fmt.Sprint(name, i, strings.Repeat("\n\tat example.Main.run(Main.java:17)", random.IntN(8)))
			file.WriteString(record + "\n")
			want[record] = true
		}
		clitest.Write(t, dir, name, file.String())
	}
	r := clitest.Run(t, dir, "", "--once", "-e", `input { file { path => "*.log" start_position => beginning
		codec => multiline { pattern => "^\t" what => previous } } } output { stdout { codec => json_lines } }`)
	for _, e := range parseEvents(t, r.Stdout) {
		message, _ := e["message"].(string)
		if !want[message] {
			t.Fatalf("unexpected or repeated: %q", message)
		}
		delete(want, message)
	}
	if len(want) > 0 {
		t.Errorf("%d events are missing", len(want))
	}
}

func TestMultilineDeliversTheLastEventWhileFollowing(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	dir := t.TempDir()
	clitest.Write(t, dir, "app.log", "boom\n at main\n")
	p := clitest.Start(t, dir, "-e", `input { file { path => "app.log" start_position => beginning
		codec => multiline { pattern => "^ " what => previous } } }`+messageAndTags)
	clitest.Await(t, "the held event", func() bool { return p.Stdout.String() == "boom\n at main|multiline\n" })
}
