package format

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/storage"
)

// WholeDocument is the Options.Records that makes one row of a document.
const WholeDocument = "."

// maxNames bounds a NameList.
const maxNames = 10

// NameList holds the first few distinct names of a document's parts, for a message.
type NameList []string

// Add copies name, unless the list has it or is full.
func (l *NameList) Add(name string) {
	if len(*l) <= maxNames && !slices.Contains(*l, name) {
		*l = append(*l, strings.Clone(name))
	}
}

func (l NameList) String() string {
	var quoted []string
	for _, name := range l[:min(len(l), maxNames)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(l) > maxNames {
		quoted = append(quoted, "and more")
	}
	return strings.Join(quoted, ", ")
}

// NewAmbiguousRecordsError refuses a document in which each of paths may hold the rows. parts names them.
func NewAmbiguousRecordsError(parts string, paths NameList) error {
	return fmt.Errorf("it has several %s: %v; name the one with the rows, as in --records %s, or give --records . for one row", parts, paths, paths[0])
}

// ExtractContent implements ContentOpener with extract, which copies the rows of the object's text to the content.
func ExtractContent(ctx context.Context, object *storage.Object, from, to int64, extract func(content *bufio.Writer, text io.Reader) error) (io.ReadCloser, error) {
	text, err := object.OpenText(ctx, 0, -1)
	if err != nil {
		return nil, err
	}
	return GenerateContent(from, to, func(content *bufio.Writer) error {
		defer text.Close()
		return extract(content, text)
	}), nil
}

// ExtractSample returns the content that extract makes of prefix, up to its first error.
func ExtractSample(prefix string, extract func(content *bufio.Writer, text io.Reader) error) string {
	var sample strings.Builder
	content := bufio.NewWriter(&sample)
	extract(content, strings.NewReader(prefix)) // the first pass reports errors
	content.Flush()
	return sample.String()
}
