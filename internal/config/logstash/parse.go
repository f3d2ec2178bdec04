package logstash

import (
	"slices"
	"strings"

	"datastash/internal/base/diag"
)

// Settings change how text is read.
type Settings struct {
	// Escapes is Logstash's config.support_escapes.
	Escapes bool
	// Env looks up ${NAME}, like os.LookupEnv.
	Env func(name string) (string, bool)
}

var sections = []string{"input", "filter", "output"}

// Parse reads files as one pipeline. With problems, the tree is nil unless its
// meaning is still plain, in which case it is worth checking further.
func Parse(settings Settings, files ...*diag.File) (*Config, diag.List) {
	config, failed := new(Config), false
	var problems diag.List
	for _, file := range files {
		p := newParser(settings, file)
		for p.peek(); p.at < len(p.text); p.peek() {
			p.section(config)
		}
		problems, failed = append(problems, p.problems...), failed || p.failed
	}
	if failed {
		return nil, problems
	}
	return config, problems
}

// ParseValue reads one value, such as a codec with its options.
func ParseValue(settings Settings, file *diag.File) (Value, error) {
	p := newParser(settings, file)
	v := p.value()
	if p.peek(); p.at < len(p.text) {
		p.expected("nothing more")
	}
	return v, p.problems.Err()
}

// ParseCondition reads what may stand after if.
func ParseCondition(settings Settings, file *diag.File) (*Expr, error) {
	p := newParser(settings, file)
	condition := p.condition()
	if p.peek(); p.at < len(p.text) {
		p.expected("and, or, or the end of the condition")
	}
	return condition, p.problems.Err()
}

func newParser(settings Settings, file *diag.File) *parser {
	p := &parser{Settings: settings, file: file, text: file.Text}
	if problem := file.NotUTF8(); problem != nil {
		p.fail(problem)
	}
	return p
}

func (p *parser) section(config *Config) {
	start := p.at
	switch name := p.while(isName); {
	case name == "input":
		config.Inputs = append(config.Inputs, p.body()...)
	case name == "filter":
		config.Filters = append(config.Filters, p.body()...)
	case name == "output":
		config.Outputs = append(config.Outputs, p.body()...)
	case name == "" && p.peek() == '}':
		p.fail(diag.Errorf(p.here(), `this "}" closes nothing`).WithHint("remove it, or an earlier one"))
	case name == "":
		p.expected("input, filter or output")
	default:
		p.note(diag.Errorf(p.span(start), "there is no section %q", name).
			WithHint("plugins go inside input, filter or output").Suggest(name, sections))
		p.body()
	}
}

func (p *parser) body() (nodes []Node) {
	p.enclosed("{", "}", func() bool {
		start := p.at
		if p.keyword("if") {
			nodes = append(nodes, p.conditional())
			return true
		}
		switch name := p.while(isName); {
		case slices.Contains(sections, name):
			return false
		case name == "":
			p.expected("a plugin or a condition")
		case name == "elsif" || name == "elif":
			p.fail(diag.Errorf(p.span(start), "there is no %s", name).WithHint(`write "else if"`))
		case name == "else" || name == "elseif":
			p.fail(diag.Errorf(p.span(start), "this %s follows no if", name).WithHint(`check the "}" before it`))
		default:
			nodes = append(nodes, p.plugin(p.span(start)))
		}
		return true
	})
	return nodes
}

func (p *parser) conditional() *If {
	n := new(If)
	for {
		test := p.condition()
		n.Branches = append(n.Branches, Branch{test, p.body()})
		if p.keyword("elseif") {
			continue
		}
		if !p.keyword("else") {
			return n
		}
		if !p.keyword("if") {
			n.Branches = append(n.Branches, Branch{nil, p.body()})
			return n
		}
	}
}

func (p *parser) plugin(name diag.Span) *Plugin {
	options := p.entries(name.Start, true)
	return &Plugin{Name: name.Text(), NameSpan: name, Span: p.span(name.Start), Options: options}
}

// entries reads the braces of a plugin or a hash whose owner starts at owner.
func (p *parser) entries(owner int, isPlugin bool) (entries []Entry) {
	seen, lastEnd := map[string]bool{}, -1
	p.enclosed("{", "}", func() bool {
		if p.peek() == ',' {
			p.note(diag.Errorf(p.here(), "entries in braces take no commas").WithHint("remove the comma"))
			p.at++
			return true
		}
		if p.at == lastEnd && isPlugin && isName(p.peek()) {
			p.note(diag.Errorf(p.here(), "options must be separated by whitespace").WithHint("add a space before this one"))
		}
		e := p.entryName(isPlugin)
		if !p.arrow(e, owner) {
			return false
		}
		if seen[e.Name] && !isPlugin {
			p.note(diag.Errorf(e.Span, "the key %q is in this hash twice", e.Name).WithHint("remove one, or give it a list"))
		}
		e.Value = p.value()
		entries, seen[e.Name], lastEnd = append(entries, e), true, e.Value.Span.End
		return true
	})
	return entries
}

func (p *parser) entryName(isPlugin bool) Entry {
	start := p.at
	switch c := p.peek(); {
	case c == '"' || c == '\'':
		v := p.quoted(String)
		return Entry{Name: v.Text, Span: v.Span}
	case !isName(c):
		p.expected(`a name or "}"`)
	case isPlugin:
		p.while(isName)
	default:
		p.bare()
	}
	return Entry{Name: p.text[start:p.at], Span: p.span(start)}
}

// arrow takes "=>". It reports false if the name seems rather to begin the
// next plugin, so that the braces before it were not closed.
func (p *parser) arrow(e Entry, owner int) bool {
	if p.take("=>") {
		return true
	}
	indent, first := p.indent(e.Span.Start)
	ownerIndent, _ := p.indent(owner)
	switch c := p.peek(); {
	case c == ':' || c == '=':
		p.note(diag.Errorf(p.here(), "expected \"=>\", found \"%c\"", c).WithHint("write name => value"))
		p.at++
	case e.Name == "if" || e.Name == "else" || c == '{' && (first && indent <= ownerIndent || slices.Contains(sections, e.Name)):
		return false
	default:
		p.expected(`"=>"`)
	}
	return true
}

func (p *parser) value() Value {
	c := p.peek()
	start := p.at
	switch {
	case c == '"' || c == '\'':
		v := p.quoted(String)
		v = p.expand(v)
		return v
	case c == '[':
		return p.array(p.value)
	case c == '{':
		entries := p.entries(start, false)
		return Value{Kind: Hash, Span: p.span(start), Entries: entries}
	case !isName(c) && !strings.Contains("./+", string(c)):
		p.expected("a value")
		return Value{}
	}
	if isLetter(c) {
		p.while(isName)
		if name := p.span(start); p.peek() == '{' {
			plugin := p.plugin(name)
			return Value{Kind: Block, Span: plugin.Span, Plugin: plugin}
		}
		p.at = start
	}
	return p.bare()
}

// bare reads a number or a bareword.
func (p *parser) bare() Value {
	start := p.at
	text := p.while(func(c byte) bool { return isName(c) || c == '.' || c == '/' || c == '+' || c == '*' })
	v := Value{Kind: String, Span: p.span(start), Text: text}
	if IsNumber(text) {
		v.Kind = Number
	} else if len(text) == 1 && isLetter(text[0]) {
		p.note(diag.Errorf(v.Span, "a word of one letter needs quotes").WithHint("write %q", text))
	} else if text == "" || !isLetter(text[0]) || strings.ContainsAny(text, "-./+*") {
		p.note(diag.Errorf(v.Span, "this is neither a number nor a plain word").
			WithHint("put it in quotes, or write a number like 12 or -0.5"))
	}
	return v
}

// IsNumber reports whether text is a number in the language's plain form.
func IsNumber(text string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return whole != "" && strings.Trim(whole+fraction, "0123456789") == ""
}

func (p *parser) array(item func() Value) Value {
	start, v := p.at, Value{Kind: Array}
	p.enclosed("[", "]", func() bool {
		if p.peek() == '}' {
			return false
		}
		if comma := p.here(); len(v.Items) > 0 && !p.take(",") {
			v := item()
			if p.take("=>") {
				return false
			}
			p.note(diag.Errorf(v.Span, "a comma is missing before this value").WithHint("separate the values of an array with commas"))
			return true
		} else if p.peek() == ']' {
			p.note(diag.Errorf(comma, "an array cannot end in a comma").WithHint("remove it"))
			return true
		}
		v.Items = append(v.Items, item())
		return true
	})
	v.Span = p.span(start)
	return v
}

func (p *parser) expand(v Value) Value {
	text, unset := Expand(v.Text, p.Env)
	for _, name := range unset {
		p.note(diag.Errorf(v.Span, "the environment variable %s is not set", name).
			WithHint("set it, or give a default: ${%s:value}", name))
	}
	v.Text, v.IsUnresolved = text, len(unset) > 0
	return v
}
