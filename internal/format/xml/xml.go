// Package xml reads a table whose rows are the repeated elements of an XML document.
//
// One goroutine streams through the document and finds the rows, which workers parse with
// xmltree. encoding/xml cannot divide a document so, and stops at the first malformed row.
// No external entity or DTD is ever read.
package xml

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"datastash/event"
	"datastash/internal/format"
	"datastash/internal/format/csv/sniff"
	"datastash/internal/format/xmltree"
	"datastash/internal/storage"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

const whitespace, extension = " \t\r\n", ".xml"

func init() {
	format.Register(format.Format{
		Name: "xml", Content: "XML", Extensions: []string{extension}, Priority: format.TextPriority, HasRecordPaths: true,
		Detect: detect, Open: open,
		New: func() format.Reader { return new(reader) },
	})
}

func isNamed(location string) bool {
	return strings.EqualFold(path.Ext(storage.TrimCompressionExt(location)), extension)
}

func detect(location, prefix string, o *format.Options) bool {
	text := skipSpace(prefix)
	if !strings.HasPrefix(text, "<") || isNamed(location) {
		return strings.HasPrefix(text, "<")
	}
	if !o.Strict && (o.Delimiter != "" || o.Widths != "") {
		return false
	}
	if strings.HasPrefix(text, "<?xml") || o.Records != "" {
		return true
	}
	// A CSV file may start with a cell of markup, which text outside any element then follows.
	w := &walker{Window: format.NewTextWindow(text)}
	err := w.walkDocument()
	if tops := w.document.children; len(tops) != 1 || len(tops[0].children) == 0 || tops[0].hasText {
		return false
	}
	return err == nil || errors.Is(err, errTruncated)
}

// reader is the layout of a document. Its content is the elements that are rows.
type reader struct {
	// Records is the path of the rows. IsDetected is set unless the user gave it.
	Records    string `json:"records"`
	IsDetected bool   `json:"detected,omitempty"`
	// Charset is the encoding that the document declares, if that is used.
	Charset string `json:"charset,omitempty"`
	// Entities are those that the DOCTYPE defines as plain text.
	Entities map[string]string `json:"entities,omitempty"`
	// Arrays has, sorted, parent/child for each child that repeats in the first rows, and so is always an array.
	Arrays     []string           `json:"arrays,omitempty"`
	Flattening *format.Flattening `json:"flattening,omitempty"`
	// DecimalMark is the one that the user gave, if any.
	DecimalMark string      `json:"decimal,omitempty"`
	Start       plugin.Mark `json:"start"`

	ignoresOptions bool
	// skipped is set by a pass that reaches the document's end.
	skipped atomic.Pointer[format.NameList]
}

var encodingDeclaration = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

func open(ctx context.Context, object *storage.Object, o *format.Options) (format.Reader, error) {
	prefix, isComplete, err := object.ReadPrefix(ctx, func(prefix string) bool { return len(prefix) >= 4*sniff.HeadSize })
	if err != nil {
		return nil, err
	}
	ignored := o.Options
	ignored.Decimal = ""
	r := &reader{Records: o.Records, IsDetected: o.Records == "", DecimalMark: o.Decimal, ignoresOptions: o.Repair || ignored != sniff.Options{}}
	// A declaration of UTF-16 that can be read as UTF-8 is wrong, and a common mistake.
	match := encodingDeclaration.FindStringSubmatch(prefix)
	if match != nil && o.Encoding == "" && object.Charset == "UTF-8" && object.BOMLength == 0 && !strings.HasPrefix(strings.ToLower(match[1]), "utf") {
		r.Charset = strings.Clone(match[1])
	}
	object.Seekable = false
	sample, err := r.newWalker(strings.NewReader(prefix), nil, "")
	if err != nil {
		return nil, err
	}
	errSample := sample.walkDocument()
	if r.IsDetected {
		isExpected := isNamed(object.Location) || o.Format != ""
		r.Records, err = sample.document.detectRecords(!isExpected)
		if err == errNoRows && !isExpected {
			return nil, &format.UnsupportedError{Content: "XML", Hint: "if it was downloaded, the server may have sent a login or error page; if it is one row, add --records ."}
		} else if err == errNoRows && errSample != nil && (isComplete || !errors.Is(errSample, errTruncated)) {
			return nil, errSample
		} else if err != nil {
			return nil, err
		}
	}
	r.Arrays = sample.document.listRepeatedPairs(r.Records)
	if r.Entities, err = xmltree.ParseEntities(sample.doctype); err != nil {
		return nil, err
	}
	content := format.ExtractSample(prefix, r.extractRows)
	r.Start = format.FindStart(content)
	if o.Flatten {
		r.Flattening = format.NewFlattening(format.DecodeSample(r, content, true), xmltree.ContentKey)
	}
	return r, nil
}

func (r *reader) newWalker(text io.Reader, content *bufio.Writer, target string) (_ *walker, err error) {
	if r.Charset != "" {
		if text, _, err = charset.NewReader(text, r.Charset); err != nil {
			return nil, fmt.Errorf("the XML declaration: %w; give --encoding", err)
		}
	}
	return &walker{Window: format.NewWindow(text), target: target, content: content}, nil
}

func (r *reader) extractRows(content *bufio.Writer, text io.Reader) error {
	w, err := r.newWalker(text, content, r.Records)
	if err != nil {
		return err
	}
	if err := w.walkDocument(); err != nil {
		return err
	}
	skipped, hasRows := w.document.listSkipped()
	switch paths := w.document.listItemPaths(); {
	case r.IsDetected && len(paths) > 1:
		return format.NewAmbiguousRecordsError("repeated elements", paths)
	case !hasRows && len(paths) > 0:
		return fmt.Errorf("--records: it has no element %q; its repeated elements are %v", r.Records, paths)
	case !hasRows:
		return fmt.Errorf("--records: it has no element %q", r.Records)
	}
	r.skipped.Store(&skipped)
	return nil
}

// OpenContent implements format.ContentOpener.
func (r *reader) OpenContent(ctx context.Context, object *storage.Object, from, to int64) (io.ReadCloser, error) {
	return format.ExtractContent(ctx, object, from, to, r.extractRows)
}

func (r *reader) Describe() *format.Description {
	return &format.Description{
		Label: "XML", Traits: []string{"XML", "rows at " + r.Records}, TextCells: true, SuffixesKeys: true, Start: r.Start,
		DecimalComma: r.DecimalMark == ",", DecimalPoint: r.DecimalMark == ".",
	}
}

// ListNotes implements format.Annotator.
func (r *reader) ListNotes() (notes []string) {
	if r.ignoresOptions {
		notes = append(notes, "it is XML, so --repair and the flags for CSV do not apply to it")
	}
	if skipped := *cmp.Or(r.skipped.Load(), new(format.NameList)); len(skipped) > 0 {
		notes = append(notes, fmt.Sprintf("skipping the text and attributes outside the rows, in %v", skipped))
	}
	return notes
}

func (r *reader) NewCutter() plugin.Cutter { return elementCutter{} }

func (r *reader) NewDecoder() format.Decoder {
	tree, shaper := &xmltree.Tree{Entities: r.Entities}, &xmltree.Shaper{IsRow: true}
	if len(r.Arrays) > 0 {
		shaper.IsArray = func(parent, child string) bool {
			_, isArray := slices.BinarySearch(r.Arrays, parent+"/"+child)
			return isArray
		}
	}
	return r.Flattening.Wrap(func(e *event.Event, record string) *format.RowIssue {
		if issue := format.CheckText(record); issue != nil {
			return issue
		}
		if err := tree.ParseXML(record); err != nil {
			// What seems a name may be part of a hidden value.
			return &format.RowIssue{Code: format.Malformed, Cause: errors.New("invalid XML: " + xmltree.DescribeWithoutNames(err))}
		} else if tree.Top == 0 {
			return format.Blank
		}
		switch value := shaper.Value(e.Batch(), tree); {
		case value.IsNull():
			return format.Blank
		case value.Object() == nil:
			e.Append(e.Batch().Key(tree.Nodes[tree.Top].Name), value)
		default:
			e.Fields = append(e.Fields, value.Fields()...)
		}
		return nil
	})
}
