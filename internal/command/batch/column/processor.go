package column

import (
	"strings"

	"datastash/event"
	"datastash/internal/transform/digest"
	"datastash/internal/transform/pycompat"
	"datastash/internal/transform/rubycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

// Each processor works on the text of its value, as a string column would show it.
func init() {
	role.RegisterProcessor(plugin.Doc{Name: "replace", Summary: "Replaces literal text."}, newReplace)
	role.RegisterProcessor(plugin.Doc{Name: "trim", Summary: "Removes whitespace from both ends."}, newTrim)
	role.RegisterProcessor(plugin.Doc{Name: "case", Summary: "Changes the case of letters."}, newCase)
	role.RegisterProcessor(plugin.Doc{Name: "regex", Summary: "Replaces each match of a pattern, or keeps one group of the first."}, newRegex)
	role.RegisterProcessor(plugin.Doc{Name: "hash", Summary: "Replaces the value by its digest."}, newHash)
}

func onText(change func(b *event.Batch, s string) string) role.Processor {
	return func(b *event.Batch, v event.Value) (event.Value, error) {
		return event.String(change(b, pycompat.StrIn(b, v))), nil
	}
}

type replaceOptions struct {
	Old   event.Value `opt:"old,required" doc:"The text to find."`
	New   event.Value `opt:"new,required" doc:"What to put in its place."`
	Count int         `opt:"count" default:"-1" doc:"How many to replace; -1 is all."`
}

func newReplace(_ *plugin.Env, o replaceOptions) (role.Processor, error) {
	if o.Old.IsNull() {
		return nil, plugin.BadOption("old", "old has no value").WithHint("put the text in quotes")
	}
	from, to := pycompat.Str(o.Old), pycompat.Str(o.New)
	return onText(func(_ *event.Batch, s string) string { return strings.Replace(s, from, to, o.Count) }), nil
}

type trimOptions struct {
	Chars string `opt:"chars" doc:"The characters to remove instead of whitespace."`
}

func newTrim(_ *plugin.Env, o trimOptions) (role.Processor, error) {
	if o.Chars != "" {
		return onText(func(_ *event.Batch, s string) string { return strings.Trim(s, o.Chars) }), nil
	}
	return onText(func(_ *event.Batch, s string) string { return rubycompat.Trim(s) }), nil
}

type caseOptions struct {
	To string `opt:"to,required" enum:"lower,upper,capitalize" doc:"The case to change to."`
}

func newCase(_ *plugin.Env, o caseOptions) (role.Processor, error) {
	recase := map[string]func([]byte, string) []byte{
		"lower": rubycompat.AppendLower, "upper": rubycompat.AppendUpper, "capitalize": rubycompat.AppendCapitalized,
	}[o.To]
	return onText(func(b *event.Batch, s string) string { return b.Keep(recase(b.Buffer(len(s)+32), s)) }), nil
}

type regexOptions struct {
	Pattern     string  `opt:"pattern,required" doc:"A regular expression in Python's syntax."`
	Replacement *string `opt:"replacement" doc:"What replaces each match; \\1 and \\g<name> are groups."`
	Group       *string `opt:"group" doc:"Without a replacement, the group of the first match that is kept: by default the whole match. No match gives NULL."`
	pycompat.RegexpFlags
}

func newRegex(_ *plugin.Env, o regexOptions) (role.Processor, error) {
	re, err := pycompat.CompileRegexp(o.Pattern, o.Letters())
	switch {
	case err != nil:
		return nil, plugin.BadOption("pattern", "invalid regular expression: %v", err)
	case o.Replacement != nil && o.Group != nil:
		return nil, plugin.BadOption("group", "give either group or replacement")
	case o.Replacement != nil:
		return replaceMatches(re, *o.Replacement)
	case o.Group != nil:
		return keepGroup(re, *o.Group)
	}
	return keepGroup(re, "0")
}

func replaceMatches(re *pycompat.Regexp, replacement string) (role.Processor, error) {
	replacement, err := re.Replacement(replacement)
	if err != nil {
		return nil, plugin.BadOption("replacement", "invalid replacement: %v", err)
	}
	replacer := re.Replacer(replacement)
	return func(b *event.Batch, v event.Value) (event.Value, error) {
		s := pycompat.StrIn(b, v)
		out, changed, err := replacer.Append(b.Buffer(len(s)), s)
		if changed {
			s = b.Keep(out)
		}
		return event.String(s), err
	}, nil
}

func keepGroup(re *pycompat.Regexp, name string) (role.Processor, error) {
	group, err := re.Group(name)
	if err != nil {
		return nil, plugin.BadOption("group", "%v", err)
	}
	var offsets []int
	return func(b *event.Batch, v event.Value) (_ event.Value, err error) {
		s := pycompat.StrIn(b, v)
		if offsets, err = re.Find(offsets, s, 0); len(offsets) == 0 || offsets[2*group] < 0 {
			return event.Null(), err
		}
		return event.String(s[offsets[2*group]:offsets[2*group+1]]), nil
	}, nil
}

type hashOptions struct {
	Method string  `opt:"method" alias:"algorithm" default:"SHA256" doc:"MD5, SHA1, SHA256, SHA384, SHA512, MURMUR3 or MURMUR3_128, in any case."`
	Key    *string `opt:"key" doc:"Makes the digest an HMAC, which cannot be found by guessing the value."`
	Base64 bool    `opt:"base64" doc:"Write the digest in Base64, not in hexadecimal."`
}

func newHash(_ *plugin.Env, o hashOptions) (role.Processor, error) {
	var key []byte
	name := strings.ToUpper(o.Method)
	if o.Key != nil {
		if key = []byte(*o.Key); len(key) == 0 || strings.HasPrefix(name, "MURMUR") {
			return nil, plugin.BadOption("key", "key must not be empty, and needs MD5 or a SHA method")
		}
	}
	method, err := digest.NewMethod(name, key, o.Base64)
	if err != nil {
		return nil, plugin.BadOption("method", "%v", err).WithHint("use MD5, SHA1, SHA256, SHA384, SHA512, MURMUR3 or MURMUR3_128")
	}
	return func(b *event.Batch, v event.Value) (event.Value, error) {
		return method(b, event.String(pycompat.StrIn(b, v)))
	}, nil
}
