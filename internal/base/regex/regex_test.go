package regex

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func mustCompile(t testing.TB, pattern string) *Regexp {
	t.Helper()
	r, err := Compile(pattern)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return r
}

// rubyCases show each match of a pattern in «guillemets».
var rubyCases = []struct{ pattern, marked string }{
	{`^`, "«»a\n«»\n«»b\n"},
	{`$`, "a«»\nb\r«»\n«»"},
	{`^$`, "a\n«»\nb\n"},
	{`^#`, "a#\n«#»b"},
	{`\Aa`, "«a»\na"},
	{`a\z`, "a\na\n"},
	{`a\Z`, "a\n«a»\n"},
	{`\Ga`, "«a»«a»ba"},
	{`a.b`, "a\nb «aéb»"},
	{`(?m)a.b`, "«a\nb»"},
	{`(?i)é[a-c]`, "«ÉB»«éa»éd"},
	{`(?i)[^a]`, "aA«b»"},
	{`(?i)[\W]`, "ks«!»"},
	{`a(?i)b|c`, "«aB» «aC» c"},
	{`(?i:a)b(?-i:c)`, "«Abc» ABc"},
	{"(?x) a b + # note\n [ ]\\ c", "«abb  c»"},
	{`a(?#note)+`, "«aa»"},
	{`\h+`, "«09aF»g "},
	{`\w+`, "«caf»é«_1»"},
	{`\d`, "٣«3»"},
	{`\s`, "\u00a0«\v»« »"},
	{`(?u)\w+`, "«café»"},
	{`[[:alpha:]]+`, "«café»1"},
	{`(?a)[[:alpha:]]+`, "«caf»é"},
	{`[[:^digit:][:space:]]`, "1٣«a»"},
	{`[[:punct:]]`, "«$»«¿»a"},
	{`[[:upper:]][[:lower:]]`, "«Éé»éÉ"},
	{`[^[:print:]]`, "a é«\x01»"},
	{`\p{Alnum}+`, "«é1»_"},
	{`\p{greek}\P{L}\p{^Lu}`, "«α1a» α1A"},
	{`\p{Uppercase_Letter}`, "a«B»"},
	{`\bcaf\b`, "café «caf»"},
	{`(?a)\bcaf\b`, "«caf»é cafe"},
	{`\Bb`, "é«b» b"},
	{`[a-z&&[^aeiou]]+`, "a«bc»e"},
	{`[a[0-9]]+`, "«a1»["},
	{`[]a]+`, "«]a»"},
	{`[^]a]`, "]a«b»"},
	{`[\w-.]+`, "«a-.»,"},
	{`[a-]+[-b]`, "«a--»"},
	{`[\b]`, "b«\b»"},
	{`[\\?#=]`, `a«\»«?»«#»«=»`},
	{`a{,2}`, "«aa»«a»«»"},
	{`a{,}|{x}|b{1`, "«a{,}»«{x}»«b{1»"},
	{`a{2}?b`, "«aab»a«b»"},
	{`a{1,2}?`, "«a»«a»"},
	{`a{1,2}+a`, "«aaaaa»"},
	{`a++a|b?+b|c*+c`, "aabcc"},
	{`(?>a|ab)c`, "abc«ac»"},
	{`(?:ab){2,3}`, "ab «ababab»ab"},
	{`(?:a|)+b`, "«aab»"},
	{`(?<=a|bc)d`, "a«d»bc«d»cd"},
	{`(?<!a|bc)d`, "adbcdc«d»"},
	{`a(?=b)|c(?!d)`, "«a»bacd«c»"},
	{`(a|b)\1`, "a«bb»"},
	{`(x)(?>c+)*c\1`, "«xcx»"},
	{`(?i)(a)\1`, "«aA»"},
	{`(a)?b\1`, "b«aba»"},
	{`(a)(b)\k<-2>`, "«aba»"},
	{`(?:(?<q>')|(?<q>"))é\k<q>`, `«'é'» "é' «"é"»`},
	{`(?<n>\d+)-\g<n>`, "«1-23»"},
	{`\g<1>-(a|b)`, "«a-b»"},
	{`(<)?a(?(1)>|!)`, "«<a>»«a!»a>"},
	{`a\Kb`, "a«b»b"},
	{`(a)\1\Kb`, "aa«b»ab"},
	{`\R`, "«\r\n»«\n»«\u2028»"},
	{`\u00e9\u{1F600 61}\x41\101\0\e\cA`, "«é😀aAA\x00\x1b\x01»"},
	{`\xC3\xA9+`, "«éé»"},
	{`\"\/\y`, `«"/y»`},
	{`[^\x00-\x7F]`, "a«é»«\xff»"},
	{`\uFFFD`, "é«\xff»«\ufffd»"},
	{``, "«»é«»"},
	{`x*`, "«»a«xx»«»b«»"},
}

func TestRubySyntax(t *testing.T) {
	unmark := strings.NewReplacer("«", "", "»", "")
	for _, c := range rubyCases {
		r, subject := mustCompile(t, c.pattern), unmark.Replace(c.marked)
		got, changed, err := r.Replacer(`«\0»`).Append(nil, subject)
		if !changed {
			got = []byte(subject)
		}
		if string(got) != c.marked || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c.pattern, got, err, c.marked)
		}
		if found, _ := r.Match(subject); found != changed {
			t.Errorf("%s: Match says %v", c.pattern, found)
		}
	}
}

func TestGroups(t *testing.T) {
	for _, c := range []struct {
		pattern, subject string
		from             int
		names            []string
		want             []int
	}{
		{`(é)(x)?(b)`, "aéb", 0, []string{"", "", "", ""}, []int{1, 4, 1, 3, -1, -1, 3, 4}},
		{`(a)(?<[x][y]>b)(c)`, "abc", 0, []string{"", "[x][y]"}, []int{0, 3, 1, 2}},
		{`(?<n>a)|(?'n'b)`, "b", 0, []string{"", "n", "n"}, []int{0, 1, -1, -1, 0, 1}},
		{`(?:(a)|b)+`, "ab", 0, []string{"", ""}, []int{0, 2, 0, 1}},
		{`(?<=a)a`, "aaa", 2, []string{""}, []int{2, 3}},
		{`\Aa`, "aa", 1, []string{""}, nil},
		{``, "a", 2, []string{""}, nil},
	} {
		r := mustCompile(t, c.pattern)
		got, err := r.Find([]int{7}, c.subject, c.from)
		if !slices.Equal(got, c.want) || !slices.Equal(r.Names(), c.names) || err != nil {
			t.Errorf("%s: got %v %q, %v; want %v %q", c.pattern, got, r.Names(), err, c.want, c.names)
		}
	}
}

func TestReplacement(t *testing.T) {
	for _, c := range []struct{ pattern, replacement, subject, want string }{
		{`x*`, `-`, "axxb", "-a--b-"},
		{`(a)(x)?(b)`, `\3\2\1\9\10`, "-ab-", "-baa0-"},
		{`b`, "[\\`|\\&|\\']", "abc", "a[a|b|c]c"},
		{`b`, `\\1 \n $1 \k \`, "b", `\1 \n $1 \k \`},
		{`(?<n>a)|(?<n>b)`, `<\k<n>\k<other>>`, "ab", "<a><b>"},
		{`[\\?#=]`, ``, `a?b#é=\`, "abé"},
		{`[ -]`, `_`, "a b-c", "a_b_c"},
		{`\s+`, `, `, " a \t b", ", a, b"},
		{`[^a]`, `__`, "aé\xff", "a____"},
		{`ab`, `\\`, "ababa", `\\a`},
	} {
		p := mustCompile(t, c.pattern).Replacer(c.replacement)
		got, changed, err := p.Append([]byte("kept:"), c.subject)
		if string(got) != "kept:"+c.want || !changed || err != nil {
			t.Errorf("%s to %s: got %q, %v, %v; want %q", c.pattern, c.replacement, got, changed, err, c.want)
		}
	}
	for _, pattern := range []string{`x`, `xy`, `[xy]`, `[xy]+`, `x|yz`, `(x)\1`} {
		got, changed, err := mustCompile(t, pattern).Replacer("-").Append([]byte("kept"), "abc")
		if string(got) != "kept" || changed || err != nil {
			t.Errorf("%s without a match: got %q, %v, %v", pattern, got, changed, err)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for pattern, want := range map[string]string{
		`é(a`:                     `character 2: this "(" is never closed`,
		`a)`:                      `character 2: this ")" closes nothing`,
		`[a`:                      `"[" is never closed`,
		`[]`:                      `class is empty`,
		`[z-a]`:                   `z-a is not a range`,
		`[a-\d]`:                  `is not a range`,
		`*.log`:                   `write \* to match`,
		`a\`:                      `ends in a backslash`,
		`a{100001}`:               `cannot exceed`,
		`(?<=a+)b`:                `fixed length`,
		`(?P<n>a)`:                `without the P`,
		`(?s).`:                   `(?m) makes a dot`,
		`(?z)`:                    `no known kind of group`,
		`(?<>a)`:                  `name is empty`,
		`(?<1a>a)`:                `must not start with a digit`,
		`(a)\2`:                   `no group 2`,
		`\k<n>`:                   `no group n`,
		`(?<n>a)\1`:               `by name`,
		`(?<n>a\g<n>?)`:           `calls itself`,
		`\p{Nope}`:                `"Nope" is not a known character property`,
		`[[:nope:]]`:              `not a known class`,
		`\u12`:                    `hexadecimal code`,
		`\xE9`:                    `write \u00E9`,
		"\xff":                    `not valid UTF-8`,
		strings.Repeat("(", 9999): `nested more than`,
		strings.Repeat("[", 9999): `nested more than`,
	} {
		_, err := Compile(pattern)
		if _, ok := errors.AsType[*SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", pattern, err, want)
		}
	}
}

func TestDotAll(t *testing.T) {
	r, err := CompileWith(`a.b`, Options{DotAll: true, Timeout: NoTimeout})
	if err != nil {
		t.Fatal(err)
	}
	if found, err := r.Match("a\nb"); !found || err != nil {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestUnmarshalText(t *testing.T) {
	var r Regexp
	if err := r.UnmarshalText([]byte(`(`)); err == nil {
		t.Error("an unclosed group was accepted")
	}
	if err := r.UnmarshalText([]byte(`a+b`)); err != nil {
		t.Fatal(err)
	}
	if found, _ := r.Match("aab"); !found || r.String() != `a+b` {
		t.Errorf("%s: found is %v", &r, found)
	}
}

func TestQuote(t *testing.T) {
	text := "é&&"
	for c := range rune(128) {
		text += string(c)
	}
	for _, pattern := range []string{`(?x)\A` + Quote(text) + `\z`, `\A[` + Quote(text) + `]+\z`} {
		if found, _ := mustCompile(t, pattern).Match(text); !found {
			t.Errorf("%q does not match", pattern)
		}
	}
}
