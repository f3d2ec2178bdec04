// Package nqm runs the configs of the nqm CSV importer, in all three of their
// generations. A config is read as data, never run.
//
// Load reads one, and Open reads the head of its source and binds the columns
// to the fields. The rows then go to the config's hub, or to any destination of
// the importer.
//
// The parser of the configs' JavaScript literals is hand-written because
// titanous/json5 reports no source positions and cannot read module.exports.
// BenchmarkJSON5 in bench/libraries compares the two.
package nqm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage"
	"datastash/internal/storage/charset"
)

// generation says which importer a config was written for, and so which
// requests its hub expects.
type generation int

const (
	// first lists its fields, and sends each row alone.
	first generation = iota + 1
	// second names its fields in an object, and sends rows in bulk.
	second
	// third reads a header, signs in, and can create its dataset.
	third
)

// The processing modes.
const (
	local        = "local"
	localStream  = "localStream"
	remoteStream = "remoteStream"
)

const maxConfig = 4 << 20

var knownKeys = strings.Fields(`commandHost credentials targetDataset datasetName schema primaryKey inferSchema
	inferSchemaCount schemaMapping sourceUrl sourceFile processingMode throttleRate delimiter encoding startLine
	endLine bulkCount bulkMode upsertMode`)

// Config is a config that has been checked.
type Config struct {
	// Warnings are about what is odd in it, though it can run.
	Warnings diag.List
	// OmitExcerpts keeps source text out of notes and errors, for a run that drops a column.
	OmitExcerpts bool

	generation        generation
	host, credentials string
	// dataset is empty if one called datasetName is to be created.
	dataset, datasetName string
	bulk, upsert         bool
	bulkCount            int

	source, mode, delimiter, encoding string
	throttle                          int64
	// Record n, counted from 1, is imported if start < n <= end.
	start, end int64

	// schema is nil if the types are to be inferred from sampleRows rows.
	schema     *literal
	fields     []field
	sampleRows int64
	keys       []*literal
	// mapping is a list by position, an object by header, or nil.
	mapping *literal

	root     *literal
	problems diag.List
}

// Load reads a config. Without a name, the overrides, which replace the values
// of its keys, are all there is. toHub says that it must name a hub.
func Load(ctx context.Context, name string, overrides map[string]string, toHub bool) (*Config, error) {
	c := &Config{root: &literal{kind: object}}
	if name != "" {
		source, err := storage.ReadText(ctx, name, maxConfig)
		if errors.Is(err, storage.ErrTooLarge) {
			return nil, fmt.Errorf("%s is too large for a config; to import a table file, add --to DEST", storage.DisplayName(name))
		} else if err != nil {
			return nil, err
		}
		if c.root, err = parseModule(&diag.File{Name: storage.DisplayName(name), Text: source}); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(knownKeys, func(key string) bool { return c.root.member(key) != nil }) {
			return nil, diag.Errorf(c.root.span, "this has none of the keys of an nqm config").WithHint("to import a table file, add --to DEST")
		}
	}
	for _, member := range c.root.items {
		if near, ok := diag.Closest(member.name, knownKeys); ok && !slices.Contains(knownKeys, member.name) {
			c.warnf(member.nameSpan, "the key %q is ignored", member.name).WithHint("did you mean %q?", near)
		}
	}
	c.override(overrides)
	c.readTarget()
	c.readSource(filepath.Dir(name))
	c.readRange()
	c.readRequests()
	if toHub {
		c.readHub()
	}
	return c, c.problems.Err()
}

func (c *Config) override(values map[string]string) {
	for key, value := range values {
		parent, member := c.root, &literal{kind: text, name: key, text: value}
		switch target := c.root.member("targetDataset"); {
		case key == "targetDataset" && target.is(object):
			parent, member.name = target, "id"
		case key == "sourceFile": // it may be a URL, and wins over the config's
			member.name = "sourceUrl"
			c.root.put(&literal{name: "sourceFile"})
		case key == "primaryKey":
			member.kind = list
			for name := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
				member.items = append(member.items, &literal{kind: text, text: strings.TrimSpace(name)})
			}
		}
		parent.put(member)
	}
}

func (c *Config) errorf(span diag.Span, format string, args ...any) *diag.Problem {
	p := diag.Errorf(span, format, args...)
	c.problems.Add(p)
	return p
}

func (c *Config) warnf(span diag.Span, format string, args ...any) *diag.Problem {
	p := diag.Warnf(span, format, args...)
	c.Warnings = append(c.Warnings, p)
	return p
}

// place is where a key's value stands, or else where it is missing.
func (c *Config) place(key string) diag.Span {
	if l := c.root.member(key); l != nil {
		return l.span
	}
	return diag.Span{File: c.root.span.File, Start: c.root.span.Start, End: c.root.span.Start}
}

// want returns l if it is of one of the kinds, and complains unless it is nil.
func (c *Config) want(l *literal, kinds ...kind) *literal {
	if l == nil || slices.Contains(kinds, l.kind) {
		return l
	}
	var names []string
	for _, k := range kinds {
		names = append(names, k.String())
	}
	c.errorf(l.span, "%s must be %s", cmp.Or(l.name, "this"), strings.Join(names, " or "))
	return nil
}

func (c *Config) text(l *literal) string {
	if l = c.want(l, text); l == nil {
		return ""
	}
	return l.text
}

// count reads a whole number, which may stand in quotes.
func (c *Config) count(key string, least, otherwise int64) int64 {
	l := c.root.member(key)
	if l == nil {
		return otherwise
	}
	n, err := strconv.ParseInt(l.text, 10, 64)
	if err != nil || n < least {
		c.errorf(l.span, "%s must be a whole number from %d up", key, least)
		return otherwise
	}
	return n
}

func (c *Config) flag(key string, otherwise bool) bool {
	if l := c.want(c.root.member(key), boolean); l != nil {
		return l.text == "true"
	}
	return otherwise
}

// readSource looks for a relative sourceFile in the working folder, and then
// in the config's.
func (c *Config) readSource(folder string) {
	c.mode = cmp.Or(c.text(c.root.member("processingMode")), localStream)
	if modes := []string{local, localStream, remoteStream}; !slices.Contains(modes, c.mode) {
		c.errorf(c.place("processingMode"), "processingMode must be local, localStream or remoteStream").Suggest(c.mode, modes)
	}
	if c.source = c.text(c.root.member("sourceUrl")); c.source == "" {
		c.source = c.text(c.root.member("sourceFile"))
		switch _, err := os.Stat(c.source); {
		case c.source == "":
			c.errorf(c.place("sourceFile"), "the config names no source").WithHint("set sourceUrl or sourceFile, or give --sourceFile")
		case c.mode == remoteStream:
			c.errorf(c.place("processingMode"), "remoteStream needs a sourceUrl").WithHint(`to read sourceFile, set "localStream"`)
		case err != nil && !filepath.IsAbs(c.source):
			if _, err := os.Stat(filepath.Join(folder, c.source)); err == nil {
				c.source = filepath.Join(folder, c.source)
			}
		}
	}
	if c.throttle = c.count("throttleRate", 0, 0); c.mode == local {
		c.throttle = 0
	}
	c.delimiter = strings.ReplaceAll(cmp.Or(c.text(c.root.member("delimiter")), ","), `\t`, "\t")
	if strings.ContainsAny(c.delimiter, "\r\n\"") {
		c.errorf(c.place("delimiter"), "the delimiter cannot hold a line break or a double quote")
	}
	if c.encoding = c.text(c.root.member("encoding")); c.encoding == "binary" {
		c.encoding = "latin1" // as in Node
	}
	if _, err := charset.Lookup(c.encoding); err != nil {
		c.errorf(c.place("encoding"), "%v", err)
	}
}

func (c *Config) readRange() {
	c.start, c.end = c.count("startLine", 0, 1), c.count("endLine", -1, -1)
	if c.start == 0 && (c.generation == third || c.readsHeader()) {
		c.start = 1
	}
	if c.end < 0 || c.end == 0 && c.generation == third {
		c.end = math.MaxInt64
	}
	if c.end <= c.start {
		c.warnf(c.place("endLine"), "no record is imported, since endLine is not above startLine").
			WithHint("endLine counts the records that startLine skips; -1 is the end of the file")
	}
	c.sampleRows = cmp.Or(c.count("inferSchemaCount", 0, 0), 100)
}

// readRequests leaves the first generation with single inserts, unless its
// config asks for more.
func (c *Config) readRequests() {
	size := int64(1000)
	if c.generation == third {
		size = 100
	}
	size = min(cmp.Or(c.count("bulkCount", 0, 0), size), math.MaxInt32)
	c.bulk = c.flag("bulkMode", c.generation != first || c.root.member("bulkCount") != nil) || c.generation == third
	if c.bulkCount = 1; c.bulk {
		c.bulkCount = int(size)
	}
	c.upsert = c.flag("upsertMode", c.generation != first) && len(c.keys) > 0
	if !c.upsert && c.flag("upsertMode", false) {
		c.warnf(c.place("upsertMode"), "there is no key, so rows are added, not replaced")
	}
}

func (c *Config) readHub() {
	c.host = strings.TrimRight(c.text(c.root.member("commandHost")), "/")
	if c.host == "" {
		c.errorf(c.place("commandHost"), "the config names no hub").WithHint("set commandHost, or give --commandHost or --to")
	} else if _, err := httpclient.ParseURL(c.host); err != nil {
		c.errorf(c.place("commandHost"), "commandHost: %v", err)
	}
	c.credentials = c.text(c.root.member("credentials"))
	if c.credentials == "" && c.generation == third {
		c.errorf(c.place("credentials"), "the hub needs credentials").WithHint(`set credentials to "tokenId:secret", or give --credentials`)
	} else if httpclient.CheckHeader("Authorization", c.credentials) != nil {
		c.errorf(c.place("credentials"), "credentials cannot hold control characters")
	}
	if c.dataset == "" && c.generation != third {
		c.errorf(c.place("targetDataset"), "targetDataset has no id").WithHint("set it, or give --targetDataset")
	}
	c.datasetName = c.text(c.root.member("datasetName"))
}
