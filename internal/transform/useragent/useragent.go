// Package useragent names the browser, system and device in a User-Agent
// header, by rules in the format of the ua-parser project.
//
// Only the rules come from uap-go: package regex prefilters them by their literals,
// where uap-go runs each in turn. BenchmarkUserAgent in bench/libraries compares the two.
package useragent

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ua-parser/uap-go/uaparser"
	"go.yaml.in/yaml/v4"

	"datastash/internal/base/regex"
)

// Product is a name and the parts of its version. Parts that are unknown are empty.
type Product struct{ Name, Major, Minor, Patch, Build string }

// Agent is what a header tells. A name that is unknown is "Other".
type Agent struct {
	Browser, System Product
	Device          string
}

// Parser is safe for concurrent use.
type Parser struct{ browsers, systems, devices []rule }

// rule is a pattern, with a template for each part of a Product.
type rule struct {
	pattern *regex.Regexp
	parts   [5]string
}

// Default returns the parser with the built-in rules, which it loads on first use.
var Default = sync.OnceValues(func() (*Parser, error) { return New(uaparser.DefinitionYaml) })

// New reads the text of a regexes.yaml file.
func New(definitions []byte) (*Parser, error) {
	var file map[string][]map[string]string
	if err := yaml.Unmarshal(definitions, &file); err != nil {
		return nil, err
	}
	var problems []error
	section := func(name string, keys ...string) (rules []rule) {
		for i, entry := range file[name] {
			r, err := newRule(entry, keys)
			if err != nil {
				problems = append(problems, fmt.Errorf("entry %d of %s: %w", i+1, name, err))
			}
			rules = append(rules, r)
		}
		return rules
	}
	p := &Parser{
		browsers: section("user_agent_parsers", "family", "v1", "v2", "v3", "v4"),
		systems:  section("os_parsers", "os", "os_v1", "os_v2", "os_v3", "os_v4"),
		devices:  section("device_parsers", "device"),
	}
	if len(p.browsers)+len(p.systems)+len(p.devices) == 0 {
		return nil, errors.New("it has no user_agent_parsers, os_parsers or device_parsers")
	}
	return p, errors.Join(problems...)
}

func newRule(entry map[string]string, keys []string) (r rule, err error) {
	pattern := entry["regex"]
	if pattern == "" {
		return r, errors.New("it has no regex")
	}
	if entry["regex_flag"] == "i" {
		pattern = "(?i)" + pattern
	}
	for i, key := range keys {
		r.parts[i] = cmp.Or(entry[key+"_replacement"], "$"+string(rune('1'+i)))
	}
	r.pattern, err = regex.Compile(pattern)
	return r, err
}

// Parse reads a header. The result does not point into it.
func (p *Parser) Parse(header string) Agent {
	a := Agent{first(p.browsers, header), first(p.systems, header), first(p.devices, header).Name}
	if b := &a.Browser; b.Patch != "" && b.Build == "" {
		// Few rules capture a fourth number, though it often follows.
		_, rest, _ := strings.Cut(header, b.Version()+".")
		if build, _, _ := strings.Cut(rest, " "); strings.Trim(build, digits) == "" {
			b.Build = strings.Clone(build)
		}
	}
	return a
}

const digits = "0123456789"

// first applies the first rule that matches. One that times out does not.
func first(rules []rule, header string) Product {
	for _, r := range rules {
		groups, _ := r.pattern.Find(nil, header, 0)
		if len(groups) == 0 {
			continue
		}
		part := func(i int) string { return expand(r.parts[i], header, groups) }
		if name := part(0); name != "" {
			return Product{name, part(1), part(2), part(3), part(4)}
		}
	}
	return Product{Name: "Other"}
}

// expand puts groups in the place of $1 to $9.
func expand(template, header string, groups []int) string {
	var out strings.Builder
	for i := 0; i < len(template); i++ {
		if template[i] != '$' || i+1 == len(template) || template[i+1]-'0' > 9 {
			out.WriteByte(template[i])
			continue
		}
		i++
		if g := 2 * int(template[i]-'0'); g < len(groups) && groups[g] >= 0 {
			out.WriteString(header[groups[g]:groups[g+1]])
		}
	}
	return strings.TrimSpace(out.String())
}

// Version joins the parts that are known: 10.15.7, or RT 8.1.
func (p Product) Version() string {
	version, separator := p.Major, "."
	if strings.Trim(p.Major, digits) != "" {
		separator = " "
	}
	for _, part := range []string{p.Minor, p.Patch, p.Build} {
		if version == "" || part == "" {
			break
		}
		version, separator = version+separator+part, "."
	}
	return version
}
