package fieldusage

import (
	"slices"

	"datastash/event"
	"datastash/plugin"
)

// maxAliases bounds the search through moves, which may form a cycle that nests ever deeper.
const maxAliases = 64

var metadataPath = event.PathOf("@metadata")

// internalPaths are set by inputs and codecs, besides the standard fields.
var internalPaths = []*event.Path{metadataPath, event.PathOf("event", "original"), event.PathOf("log", "file"), event.PathOf("host", "name")}

func isInternal(path *event.Path) bool { return IsStandard(path) || covers(internalPaths, path) }

// Field is what the filters may do with the value of one parsed field.
type Field struct {
	Path  *event.Path
	Names []string
	// Aliases are the fields that the value may end in. The first is Path.
	Aliases []Alias
	// Masked is set if a mask reads or overwrites the value.
	Masked bool
	// Parsed is set if a parser splits the value into fields, which replace it.
	Parsed bool
	// Hidden is set if some events leave without the value.
	Hidden bool
	// Assigned is set if only an assignment hides it, which may as well create the
	// field. Named is set if a removal or a declared mask does.
	Assigned, Named bool
}

// Alias is a field that may hold another field's value.
type Alias struct {
	Path  *event.Path
	Names []string
	// Copied is set if the original field keeps the value too. Converted is set
	// if the text differs, Overwritten if a mask may have replaced it, and
	// Assigned if any other value may have.
	Copied, Converted, Overwritten, Assigned bool
}

// Fields returns the fields whose values a filter may remove or overwrite by name.
func (u *Usage) Fields() (fields []*Field) {
	targets := slices.Concat(u.overwritten, u.assigned, u.replaced, u.findParsedMetadata())
	for _, removed := range u.Removed {
		targets = append(targets, removed.Path)
	}
	for _, m := range u.moves {
		if m.kind == moveRename && metadataPath.Contains(m.to) {
			targets = append(targets, m.from)
		}
	}
	for _, target := range targets {
		for _, origin := range u.findOrigins(target) {
			isKnown := slices.ContainsFunc(fields, func(f *Field) bool { return isSame(f.Path, origin) })
			if !isKnown && (!metadataPath.Contains(origin) || overlaps(u.findParsedMetadata(), origin)) {
				fields = append(fields, u.Analyze(origin))
			}
		}
	}
	return fields
}

// findParsedMetadata returns the fields of @metadata that parsers set.
func (u *Usage) findParsedMetadata() (paths []*event.Path) {
	for _, parser := range u.parsers {
		paths = append(append(append(paths, parser.Fields...), parser.Declared...), parser.Target)
	}
	return slices.DeleteFunc(paths, func(path *event.Path) bool { return path == nil || !metadataPath.Contains(path) })
}

// HiddenFields returns those of Fields that are hidden.
func (u *Usage) HiddenFields() []*Field {
	return slices.DeleteFunc(u.Fields(), func(f *Field) bool { return !f.Hidden })
}

// Analyze follows the value of one field through the filters.
func (u *Usage) Analyze(path *event.Path) *Field {
	f := &Field{Path: path, Names: path.Names(), Aliases: u.findAliases(path)}
	survives, isMaskedInPlace, isRemoved := false, false, false
	for _, alias := range f.Aliases {
		isOverwritten := covers(u.overwritten, alias.Path)
		isReplaced := isOverwritten || !alias.Copied && covers(u.assigned, alias.Path) // a copy may be that assignment
		isGone := u.isRemoved(alias.Path) || metadataPath.Contains(alias.Path)
		isRenamed := slices.ContainsFunc(u.moves, func(m move) bool { return m.kind == moveRename && m.from.Contains(alias.Path) })
		isHashed := isGone && slices.ContainsFunc(u.Masked, func(r Reference) bool { return r.Path.Contains(alias.Path) })
		f.Parsed = f.Parsed || slices.ContainsFunc(u.parsers, func(p *plugin.Parser) bool { return splits(p, alias.Path) })
		f.Masked = f.Masked || isReplaced || isHashed
		survives = survives || !isGone && !isRenamed && (!isReplaced || alias.Converted)
		isMaskedInPlace = isMaskedInPlace || isReplaced && !alias.Copied && !isGone
		isRemoved = isRemoved || isGone || isOverwritten
	}
	isParsedField := !isInternal(path) || covers(u.findParsedMetadata(), path)
	f.Hidden = isParsedField && !f.Parsed && (isMaskedInPlace || !survives)
	f.Assigned = !isRemoved
	f.Named = isRemoved || slices.ContainsFunc(u.Masked, func(r Reference) bool { return isSame(r.Path, path) })
	return f
}

// splits reports whether a parser turns path into fields. One that extracts a
// single field, such as the last digits of a card number, leaves the rest hidden.
func splits(p *plugin.Parser, path *event.Path) bool {
	return len(p.Fields) != 1 && slices.ContainsFunc(p.Sources, func(source *event.Path) bool { return isSame(source, path) })
}

// findAliases returns path and the fields that its value may move to.
func (u *Usage) findAliases(path *event.Path) []Alias {
	aliases := []Alias{{Path: path}}
	for i := 0; i < len(aliases) && len(aliases) < maxAliases; i++ {
		for _, m := range u.moves {
			next := aliases[i]
			if !m.from.Contains(next.Path) {
				continue
			}
			next.Path = rebase(next.Path, m.from, m.to)
			next.Copied = next.Copied || m.kind != moveRename
			next.Converted = next.Converted || m.kind == moveConvert
			if !slices.ContainsFunc(aliases, func(a Alias) bool { return isSame(a.Path, next.Path) }) {
				aliases = append(aliases, next)
			}
		}
	}
	for i := range aliases {
		a := &aliases[i]
		a.Names = a.Path.Names()
		a.Overwritten = covers(u.overwritten, a.Path) ||
			len(a.Names) > 0 && slices.ContainsFunc(u.keyTests, func(overwrites func(string) bool) bool { return overwrites(a.Names[0]) })
		// A field that is removed or renamed may be created again, with another value.
		isReused := covers(u.replaced, a.Path) || u.isRemoved(a.Path) && u.IsCreated(a.Path)
		a.Assigned = u.OverwritesAny || !a.Copied && (covers(u.assigned, a.Path) || i == 0 && isReused)
	}
	return aliases
}

// findOrigins returns path and the fields whose values may move to it or beneath it.
func (u *Usage) findOrigins(path *event.Path) []*event.Path {
	origins := []*event.Path{path}
	for i := 0; i < len(origins) && len(origins) < maxAliases; i++ {
		for _, m := range u.moves {
			origin := m.from
			switch {
			case m.kind == moveConvert && isInternal(origins[i]):
				continue // removing @timestamp is a habit, and hides no date
			case m.to.Contains(origins[i]):
				origin = rebase(origins[i], m.to, m.from)
			case !origins[i].Contains(m.to):
				continue
			}
			if !slices.ContainsFunc(origins, func(p *event.Path) bool { return isSame(p, origin) }) {
				origins = append(origins, origin)
			}
		}
	}
	return origins
}

// rebase replaces the prefix from of path with to.
func rebase(path, from, to *event.Path) *event.Path {
	suffix := path.Names()[len(from.Names()):]
	if len(suffix) == 0 {
		return to
	}
	return event.PathOf(suffix...).Under(to)
}
