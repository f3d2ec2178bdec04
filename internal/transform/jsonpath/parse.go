package jsonpath

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/transform/placeholder"
)

// How tightly the operators bind. Brackets apply to all that is on their left.
const (
	bindsLoosest = iota
	bindsDescent
	bindsChild
	bindsUnion
	bindsWhere
)

// parser stands at the end of the text after the first fault, which ends every loop.
type parser struct {
	text  string
	at    int
	depth int
	slots placeholder.Counter
	path  *Path
	err   error
}

// Compile reads a path in which each slot.Mark is a placeholder.
func Compile(text string) (*Path, error) {
	p := parser{text: text, path: new(Path)}
	p.path.steps = p.expression(bindsLoosest)
	if p.skipSpace(); p.at < len(text) {
		p.fail(`".", "[" or the end of the path`)
	}
	p.path.plain = !slices.ContainsFunc(p.path.steps, func(s *step) bool { return s.one == nil })
	return p.path, p.err
}

func (p *parser) fail(want string) {
	if p.err == nil {
		where := "at the end"
		if p.at < len(p.text) {
			where = fmt.Sprintf("before %.20q", strings.ReplaceAll(p.text[p.at:], placeholder.Mark, "{}"))
		}
		p.err = fmt.Errorf("invalid JSONPath: expected %s %s", want, where)
	}
	p.at = len(p.text)
}

func (p *parser) skipSpace() {
	p.at = len(p.text) - len(strings.TrimLeft(p.text[p.at:], " \t\r\n"))
}

func (p *parser) sees(token string) bool {
	p.skipSpace()
	return strings.HasPrefix(p.text[p.at:], token)
}

func (p *parser) take(token string) bool {
	found := p.sees(token)
	if found {
		p.at += len(token)
	}
	return found
}

func (p *parser) takeWord(word string) bool {
	return p.sees(word) && p.word() == word && p.take(word)
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail(strconv.Quote(token))
	}
}

// word returns the name that comes next, without taking it.
func (p *parser) word() string {
	p.skipSpace()
	rest := p.text[p.at:]
	end := strings.IndexFunc(rest+" ", func(r rune) bool { return !isNameRune(r) })
	return rest[:end]
}

func isNameRune(r rune) bool {
	return r >= utf8.RuneSelf || r|0x20 >= 'a' && r|0x20 <= 'z' || r >= '0' && r <= '9' || strings.ContainsRune("_@-"+placeholder.Mark, r)
}

// nest guards the stack. Call the result when the level ends.
func (p *parser) nest() func() {
	if p.depth++; p.depth > event.MaxDepth {
		p.fail("less nesting")
	}
	return func() { p.depth-- }
}

func (p *parser) single(one pickOne) chain { return chain{{one: one, slots: p.slots}} }

func (p *parser) several(many pickMany) chain { return chain{{many: many, slots: p.slots}} }

func (p *parser) expression(binds int) chain {
	defer p.nest()()
	left := p.primary()
	for {
		switch {
		case binds < bindsDescent && p.take(".."):
			left = slices.Concat(left, p.several(descendants), p.expression(bindsDescent))
		case binds < bindsChild && !p.sees("..") && p.take("."):
			left = append(left, p.expression(bindsChild)...)
		case binds < bindsUnion && p.take("|"):
			left = p.several(union(left, p.expression(bindsUnion)))
		case binds < bindsWhere && p.takeWord("where"):
			left = append(left, p.several(where(p.expression(bindsWhere)))...)
		case binds == bindsLoosest && p.take("["):
			left = append(left, p.bracket()...)
		default:
			return left
		}
	}
}

func (p *parser) primary() chain {
	switch {
	case p.take("$"):
		return p.single(root)
	case p.take("("):
		defer p.expect(")")
		return p.expression(bindsLoosest)
	case p.take("["):
		return p.bracket()
	case p.take("*"):
		return p.several(members)
	case p.take("`this`"):
		return nil
	case p.take("`parent`"):
		p.path.needsParents = true
		return p.several(parent)
	}
	return p.list(func() chain { return p.single(field(p.name())) })
}

// list reads one item, or the union of several with commas between them.
func (p *parser) list(item func() chain) chain {
	items := []chain{item()}
	for p.take(",") {
		items = append(items, item())
	}
	if len(items) == 1 {
		return items[0]
	}
	return p.several(union(items...))
}

func (p *parser) seesQuote() bool { return p.sees(`'`) || p.sees(`"`) }

func (p *parser) name() placeholder.Text {
	if p.seesQuote() {
		return p.quoted()
	}
	word := p.word()
	if word == "" {
		p.fail("a name")
	}
	p.at += len(word)
	p.path.BareSlots = p.path.BareSlots || strings.Contains(word, placeholder.Mark)
	return p.slots.Text(word)
}

// quoted reads text in which a backslash only protects the next character.
func (p *parser) quoted() placeholder.Text {
	var text []byte
	quote := p.text[p.at]
	for p.at++; p.at < len(p.text) && p.text[p.at] != quote; p.at++ {
		if p.text[p.at] == '\\' && p.at+1 < len(p.text) {
			p.at++
		}
		text = append(text, p.text[p.at])
	}
	p.expect(string(quote))
	return p.slots.Text(string(text))
}

// bracket reads what follows "[".
func (p *parser) bracket() chain {
	defer p.expect("]")
	switch {
	case p.take("*"):
		return p.several(slice(nil, nil, 1))
	case p.take("?"):
		return p.several(filter(p.or()))
	}
	return p.list(p.subscript)
}

func (p *parser) subscript() chain {
	from := p.integer()
	switch {
	case p.take(":"):
		to, stride := p.integer(), 1
		if p.take(":") {
			if n := p.integer(); n != nil {
				stride = *n
			}
		}
		if stride == 0 {
			p.fail("a step other than 0")
		}
		return p.several(slice(from, to, stride))
	case from != nil:
		return p.single(position(*from))
	case p.take(placeholder.Mark + "]"):
		p.at--
		n, _ := p.slots.Text(placeholder.Mark).Lone()
		return p.single(positionOrField(n))
	case !p.seesQuote() && strings.Contains(p.word(), placeholder.Mark):
		p.fail("a whole placeholder") // such as [-{i}], which has to be pasted
	}
	return p.single(field(p.name()))
}

func (p *parser) integer() *int {
	word := p.word()
	n, err := strconv.ParseInt(word, 10, 32)
	if err != nil {
		return nil
	}
	p.at += len(word)
	return new(int(n))
}
