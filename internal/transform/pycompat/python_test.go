package pycompat_test

import (
	"testing"
	"time"

	"datastash/event"
	"datastash/internal/transform/pycompat"
)

func TestTemplate(t *testing.T) {
	values := map[string]event.Value{"n": event.Int(7), "x": event.Float(2.5), "s": event.String("ab")}
	for text, want := range map[string]string{"{n:03}-{x:.2f}-{s:>4}": "007-2.50-  ab", `{{{n}}}\d{1,3}`: `{7}\d{1,3}`} {
		template, err := pycompat.ParseTemplate(text)
		if got, _ := template.Fill(values, nil); got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestCounts(t *testing.T) {
	for pattern, want := range map[string]string{
		`^a{,}`: "-{}", `^a{,2}`: "-a{}", `a{2}?`: "-a{}", `a{2,}`: "-{}", `a{1,2}?`: "---{}", `a{}`: "aa-",
		`a{2}+`: "a possessive count is not supported; write x{2}+ as (?>x{2})",
	} {
		var got []byte
		if re, err := pycompat.CompileRegexp(pattern, ""); err != nil {
			got = []byte(err.Error())
		} else {
			got, _, _ = re.Replacer("-").Append(nil, "aaa{}")
		}
		if string(got) != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestReplacement(t *testing.T) {
	re, err := pycompat.CompileRegexp(`(?P<first>a)(b)(c)(d)(e)(f)(g)(h)(i)(j)`, "")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`\2\g<first>\9`: "bai", `\g<1>0`: "a0", `\20`: "b0", `\\1\-`: `\1\-`, `\a\b\f\n\r\t\v`: "\a\b\f\n\r\t\v",
		`\10`: "only the first nine groups can be pasted in",
	} {
		var got []byte
		if replacement, err := re.Replacement(text); err != nil {
			got = []byte(err.Error())
		} else {
			got, _, _ = re.Replacer(replacement).Append(nil, "abcdefghij")
		}
		if string(got) != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzTimeFormat(f *testing.F) {
	f.Add("%d %b %y %I:%M %p %z", "1 MAR 69 12:05 am +0130")
	f.Add("%Y-%j %f", "2024-366 12")
	f.Fuzz(func(t *testing.T, format, text string) {
		if compiled, err := pycompat.CompileTimeFormat(format); err == nil {
			if m, ok := compiled.Parse(text); ok && (m.Wall.Location() != time.UTC || m.Offset != 0 && !m.Zoned) {
				t.Errorf("%q as %q gave %v", text, format, m)
			}
		}
	})
}
