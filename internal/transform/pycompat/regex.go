package pycompat

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"datastash/internal/base/regex"
)

// Regexp is a pattern in the syntax of the re module.
type Regexp struct {
	*regex.Regexp
	// Groups holds the number of each named group.
	Groups map[string]int
}

// CompileRegexp translates a pattern into the syntax of package regex. flags
// holds inline flag letters, such as "im".
func CompileRegexp(pattern, flags string) (*Regexp, error) {
	if m := globalFlags().FindStringSubmatch(pattern); m != nil {
		return CompileRegexp(pattern[len(m[0]):], flags+m[1])
	}
	t := translator{rest: pattern, groups: map[string]int{}, scopes: []scope{{}}}
	if !strings.Contains(flags, "a") {
		flags += "u"
	} else {
		flags = strings.ReplaceAll(flags, "u", "")
	}
	t.out.WriteString("(?" + t.setFlags(flags) + ")")
	for t.rest != "" && t.err == nil {
		t.next()
	}
	if t.err != nil {
		return nil, t.err
	}
	compiled, err := regex.Compile(t.out.String())
	if syntax, ok := errors.AsType[*regex.SyntaxError](err); ok {
		return nil, errors.New(syntax.Problem) // its offset is in the translation
	}
	return &Regexp{compiled, t.groups}, err
}

var (
	globalFlags = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\(\?([aimsux]+)\)`) })
	groupStart  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\?(?:P?<(\w+)>|P=(\w+)\)|\((\w+)\)|([aimsux]*(?:-[imsx]+)?):|#[^)]*\))`)
	})
	quantifier = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d+,?\d*|,\d*)\}([?+]?)`) })
)

// scope is the flags that change how the pattern itself is read.
type scope struct{ multiline, verbose bool }

type translator struct {
	rest   string
	out    strings.Builder
	scopes []scope
	count  int
	groups map[string]int
	err    error
}

func (t *translator) take(n int) string {
	n = min(n, len(t.rest))
	taken := t.rest[:n]
	t.rest = t.rest[n:]
	return taken
}

func (t *translator) next() {
	current := t.scopes[len(t.scopes)-1]
	switch c := t.take(1); {
	case c == `\`:
		t.escape()
	case c == "[":
		t.class()
	case c == "(":
		t.scopes = append(t.scopes, current)
		t.group()
	case c == ")":
		t.close()
		t.out.WriteString(c)
	case c == "^" && !current.multiline:
		t.out.WriteString(`\A`)
	case c == "$" && !current.multiline:
		t.out.WriteString(`\Z`)
	case c == "#" && current.verbose:
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	case c == "{":
		t.brace()
	default:
		t.out.WriteString(c)
	}
}

// brace spells out both ends of a count. To Ruby, {,} is text and {2}? is optional.
func (t *translator) brace() {
	m := quantifier().FindStringSubmatch(t.rest)
	if m == nil {
		t.out.WriteString("{")
		return
	}
	t.take(len(m[0]))
	least, most, ranged := strings.Cut(m[1], ",")
	if !ranged {
		most = least
	}
	if m[2] == "+" {
		t.err = fmt.Errorf("a possessive count is not supported; write x{%s}+ as (?>x{%[1]s})", m[1])
	}
	t.out.WriteString("{" + cmp.Or(least, "0") + "," + most + "}" + m[2])
}

func (t *translator) close() { t.scopes = t.scopes[:max(len(t.scopes)-1, 1)] }

func (t *translator) escape() {
	switch c := t.take(1); {
	case c == "Z":
		t.out.WriteString(`\z`)
	case c == "x":
		t.out.WriteString(`\u00` + t.take(2))
	case c == "U":
		t.out.WriteString(`\u{` + strings.TrimPrefix(t.take(8), "00") + `}`)
	case c == "N":
		t.err = errors.New(`\N{...} is not supported; write the character, or its code as in \u00e9`)
	default:
		t.out.WriteString(`\` + c)
	}
}

// class copies a character class, in which Python nests nothing.
func (t *translator) class() {
	t.out.WriteString("[")
	if strings.HasPrefix(t.rest, "^") {
		t.out.WriteString(t.take(1))
	}
	for first := true; t.rest != ""; first = false {
		switch c := t.take(1); {
		case c == `\`:
			t.escape()
		case c == "]" && !first:
			t.out.WriteString(c)
			return
		case c == "[", c == "]", c == "&":
			t.out.WriteString(`\` + c)
		default:
			t.out.WriteString(c)
		}
	}
}

// group turns names into numbers, because in Ruby a named group stops the
// plain ones from capturing.
func (t *translator) group() {
	m := groupStart().FindStringSubmatch(t.rest)
	if m == nil {
		if !strings.HasPrefix(t.rest, "?") {
			t.count++
		}
		t.out.WriteString("(")
		return
	}
	t.take(len(m[0]))
	switch name, reference, condition := m[1], m[2], m[3]; {
	case name != "":
		t.count++
		t.groups[name] = t.count
		t.out.WriteString("(")
	case reference != "":
		t.out.WriteString(`(?:\` + t.number(reference) + ")")
		t.close()
	case condition != "":
		t.out.WriteString("(?(" + t.number(condition) + ")")
	case m[0][1] == '#':
		t.close()
	default:
		t.out.WriteString("(?" + t.setFlags(m[4]) + ":")
	}
}

func (t *translator) number(group string) string {
	if n, ok := t.groups[group]; ok {
		return strconv.Itoa(n)
	}
	if _, err := strconv.Atoi(group); err != nil {
		t.err = fmt.Errorf("no group is named %s", group)
	}
	return group
}

// setFlags applies flags such as "i-m" to the current scope, and returns
// Ruby's letters for them.
func (t *translator) setFlags(flags string) string {
	current := &t.scopes[len(t.scopes)-1]
	on := true
	for _, flag := range flags {
		switch flag {
		case '-':
			on = false
		case 'm':
			current.multiline = on
		case 'x':
			current.verbose = on
		}
	}
	return strings.TrimSuffix(strings.NewReplacer("m", "", "s", "m").Replace(flags), "-")
}

// Replacement translates the second argument of re.sub for Regexp.Replacer.
func (r *Regexp) Replacement(text string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		if out.WriteString(before); !found {
			return out.String(), nil
		}
		if after == "" {
			return "", errors.New(`it ends in a backslash; write \\ for one`)
		}
		group := after[:1]
		text = after[1:]
		if name, ok := strings.CutPrefix(after, "g<"); ok {
			group, text, _ = strings.Cut(name, ">")
		} else if i := strings.Index(`abfnrtv\`, group); i >= 0 {
			out.WriteString([]string{"\a", "\b", "\f", "\n", "\r", "\t", "\v", `\\`}[i])
			continue
		} else if group[0]-'0' > 9 {
			out.WriteString(`\\` + group)
			continue
		} else if n, err := r.Group(after[:min(2, len(after))]); err == nil && n > 9 {
			group = after[:2] // \10 is not \1 and a zero if there is a tenth group
		}
		n, err := r.Group(group)
		if err != nil {
			return "", err
		} else if n > 9 {
			return "", errors.New("only the first nine groups can be pasted in")
		}
		out.WriteString(`\` + strconv.Itoa(n))
	}
}

// Group finds a group by its name or number.
func (r *Regexp) Group(name string) (int, error) {
	if n, ok := r.Groups[name]; ok {
		return n, nil
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 0 && n < len(r.Names()) {
		return n, nil
	}
	return 0, fmt.Errorf("the pattern has no group %s", name)
}

// RegexpFlags is an option that names one of the re module's flags.
type RegexpFlags struct {
	Flags []string `opt:"flags" enum:"I,IGNORECASE,M,MULTILINE,S,DOTALL,X,VERBOSE,A,ASCII,U,UNICODE" doc:"Flags, by their names in Python."`
}

// Letters returns the flags for CompileRegexp.
func (o RegexpFlags) Letters() string {
	var letters string
	for _, name := range o.Flags {
		letters += strings.NewReplacer("D", "s", "V", "x").Replace(name[:1])
	}
	return strings.ToLower(letters)
}
