package paging

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"datastash/event"
	"datastash/internal/format"
	"datastash/internal/format/json"
	"datastash/internal/storage"
)

// rowExtractor cuts the rows out of pages, in the layout of the first page.
type rowExtractor struct {
	options format.Options
	rule    Rule
	// hasFormat is set after the first page that is not blank.
	hasFormat, isJSON bool

	// records is the path of the rows in JSON, once a page has had any.
	records string
	isArray bool

	// textReader cuts the records of CSV. header is the first page's text before its rows.
	textReader format.Reader
	header     string
}

// extractRows returns each row of text with a line end, and for JSON on one line.
func (x *rowExtractor) extractRows(ctx context.Context, location, text string, e *envelope) ([]string, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if !x.hasFormat {
		if err := x.detectFormat(ctx, location, text); err != nil {
			return nil, err
		}
	}
	if !x.isJSON {
		return x.extractTextRows(text)
	}
	rows, err := x.extractJSONRows(ctx, strings.TrimSpace(text), e)
	if err == nil && len(rows) == 0 {
		err = e.checkError()
	}
	return rows, err
}

func (x *rowExtractor) detectFormat(ctx context.Context, location, text string) error {
	object := storage.NewTextObject(location, text)
	object.Location = location
	detected, err := format.Detect(ctx, object, &x.options)
	if err != nil {
		return err
	}
	x.hasFormat, x.isJSON = true, detected.Name == "json" || detected.Name == "jsonl"
	switch {
	case x.isJSON:
		return nil
	case detected.Name != "csv":
		return fmt.Errorf("it is read as %s, and only pages of JSON, JSON Lines and CSV can be joined", detected.Name)
	}
	if x.textReader, err = detected.Open(ctx, object, &x.options); err == nil {
		x.header = text[:min(x.textReader.Describe().Start.Offset, int64(len(text)))]
	}
	return err
}

func (x *rowExtractor) extractTextRows(text string) (rows []string, err error) {
	body, hasHeader := strings.CutPrefix(text, x.header)
	switch {
	case strings.TrimSpace(text) == strings.TrimSpace(x.header):
		return nil, nil
	case !hasHeader && x.rule.kind == byOffset:
		return nil, errors.New("it lacks the header of the first page, so its rows cannot be counted")
	}
	start := int32(0)
	for _, end := range x.textReader.NewCutter().Cut(nil, body, true) {
		if row := body[start:end]; strings.Trim(row, "\r\n") != "" {
			rows = append(rows, endLine(row))
		}
		start = end
	}
	return rows, nil
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") || strings.HasSuffix(text, "\r") {
		return text
	}
	return text + "\n"
}

func (x *rowExtractor) extractJSONRows(ctx context.Context, text string, e *envelope) (rows []string, err error) {
	isArray, isObject := strings.HasPrefix(text, "["), e.root.Kind() == event.KindObject
	switch {
	case !isArray && !strings.HasPrefix(text, "{"):
		return nil, errors.New("it is not JSON")
	case isArray && !strings.HasSuffix(text, "]"):
		return nil, errors.New("its JSON array is never closed")
	case x.isArray && !isArray:
		return nil, errors.New("it is not a JSON array, as the first page is")
	}
	requested := x.records
	if requested == "" {
		requested = x.options.Records
	}
	if requested == "" && x.options.Format == "jsonl" {
		requested = format.WholeDocument
	}
	records, err := json.FindRecords(text, requested)
	isUnwrapped := requested == "" && records == format.WholeDocument && isObject
	switch {
	case isObject && !e.hasElements && err != nil && x.records != "": // some APIs omit an empty array
		return nil, nil
	case err != nil:
		return nil, err
	case isUnwrapped && !e.hasElements && (e.hasEmptyArray || len(e.members) == 0):
		return nil, nil
	case isUnwrapped && x.rule.kind != byLink:
		return nil, errors.New("it has no array of objects; give the path of the rows with --records, or --records . for one row on each page")
	}
	object := storage.NewTextObject("", text)
	reader, err := format.Lookup("json").Open(ctx, object, &format.Options{Records: records})
	if err != nil {
		return nil, err
	}
	err = format.ReadBlocks(ctx, reader, object, reader.Describe().Start, -1, func(b *format.Block) error {
		for _, record := range b.Records() {
			if record = json.TrimElement(record); record != "" {
				rows = append(rows, lineEndRemover.Replace(record)+"\n")
			}
		}
		return nil
	})
	if len(rows) > 0 {
		x.records, x.isArray = records, isArray
	}
	return rows, err
}

// lineEndRemover changes no value, since a JSON string cannot hold a line end.
var lineEndRemover = strings.NewReplacer("\n", " ", "\r", " ")
