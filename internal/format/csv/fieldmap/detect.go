package fieldmap

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/internal/config/fieldusage"
	"datastash/internal/config/headerfilter"
	"datastash/internal/format/csv"
	"datastash/internal/format/csv/sniff"
)

const dropTitle = "delete the lines above the header, or drop them with a condition before csv"

// DetectLayout implements headerfilter.Spec.
func (s *Spec) DetectLayout(file string, rows []headerfilter.Row, uses *fieldusage.Usage) (*headerfilter.Layout, error) {
	layout, err := s.detectLayout(file, rows, uses)
	return layout.describe(), err
}

func (s *Spec) detectLayout(file string, rows []headerfilter.Row, uses *fieldusage.Usage) (*Layout, error) {
	h := s.newHead(file, rows)
	if err := h.checkText(); err != nil {
		return nil, err
	}
	var layout *Layout
	var err error
	if s.Detects() {
		layout, err = h.byHeader(uses)
	} else {
		layout, err = h.byColumns()
	}
	if layout == nil {
		return nil, err
	}
	for i, title := range h.titles {
		if i < h.sepLineCount {
			layout.Skip = append(layout.Skip, title.Offset)
		} else {
			layout.dropRow(title)
		}
	}
	if s.Ragged == "keep" {
		layout.Width = 0
	}
	layout.Detected = s.encodeSyntax(&layout.syntax)
	if s.Detects() {
		return layout, cmp.Or(layout.err, h.checkIsHeader(layout, uses), checkMasks(uses, layout, file))
	}
	if err := h.checkWidth(layout, uses); err != nil {
		return nil, err
	}
	return layout, s.applyUsage(uses, layout, file)
}

// mappedHeader is a result of mapHeader.
type mappedHeader struct {
	usage  *fieldusage.Usage
	layout *Layout
}

// mapHeader returns the columns of header, checked against usage. Consecutive files with one header share the work.
func (s *Spec) mapHeader(header []string, usage *fieldusage.Usage) *Layout {
	last := s.lastHeader.Load()
	if last == nil || last.usage != usage || !slices.Equal(last.layout.Header, header) {
		layout := s.fromHeader(header)
		layout.readsNotations = true
		layout.skipRepeats(header)
		s.matchNames(usage, layout)
		layout.err = s.applyUsage(usage, layout, "")
		layout.Warnings = slices.Clip(layout.Warnings)
		last = &mappedHeader{usage, layout}
		s.lastHeader.Store(last)
	}
	return new(*last.layout)
}

// addGenerated extends a copy of the given layout to width, with generated names.
func (s *Spec) addGenerated(layout *Layout, width int) {
	layout.columns, layout.keys = slices.Clone(layout.columns), maps.Clone(layout.keys)
	for len(layout.columns) < width {
		layout.add(s.unnamed(len(layout.columns)))
	}
}

// RestoreLayout implements headerfilter.Spec.
func (s *Spec) RestoreLayout(header []string, width int, detected string, uses *fieldusage.Usage) (*headerfilter.Layout, error) {
	layout := s.givenLayout()
	if s.Detects() && header == nil {
		return nil, fmt.Errorf("the rows come from a file that had no header; give the csv filter its columns")
	} else if s.Detects() {
		layout = s.mapHeader(header, uses)
		layout.Width, layout.Warnings = 0, nil
	}
	if detected != "" {
		var stored syntax
		if err := json.Unmarshal([]byte(detected), &stored); err != nil || stored.Dialect.Separator == "" || cellFormats[stored.DecimalMark] == nil {
			return nil, errors.New("the dialect that is stored with the rows is invalid")
		}
		if s.Detects() {
			stored.Dialect.Separator, stored.Dialect.Quote = cmp.Or(string(s.Separator), stored.Dialect.Separator), s.Dialect.Quote
			layout.syntax = stored
		} else if s.SkipHeader {
			layout.skipRepeats(stored.Renamed)
		}
	}
	if s.Ragged == "keep" {
		layout.Trailing = 0
	} else if width != 0 {
		layout.Width = len(layout.columns)
	}
	if layout.Trailing > 0 {
		layout.Width = max(width, len(layout.columns))
	} else if len(layout.columns) < width && len(s.Columns) == 0 {
		s.addGenerated(layout, width)
		layout.Width = width
	}
	return layout.describe(), s.applyUsage(uses, layout, "")
}

func (s *Spec) givenLayout() *Layout {
	layout := *s.given
	return &layout
}

// isTitleNamed reports whether the config names a cell of the first title and none of the
// header below it. The title is then the header, as in Logstash.
func (h *head) isTitleNamed(table *sniff.Table, uses *fieldusage.Usage) bool {
	if len(table.Layout.Titles) == 0 || table.Layout.SepLine {
		return false
	}
	spellings := h.collectSpellings(uses)
	isNamed := func(cell string) bool { return spellings[foldCase(cell)] != nil }
	return slices.ContainsFunc(split(h.Dialect, h.rows[:1])[0], isNamed) && !slices.ContainsFunc(table.Layout.Names, isNamed)
}

// byHeader lays out a file by its own header. It returns nil if the rows hold none yet.
func (h *head) byHeader(uses *fieldusage.Usage) (*Layout, error) {
	table := h.sniffHeader()
	if h.isTitleNamed(table, uses) {
		options := sniff.Options{Delimiter: h.Dialect.Separator, Quote: &h.Dialect.Quote, Header: new(true), Skip: new(0)}
		table = sniff.Sniff(h.text, true, options)
	}
	found, dialect := &table.Layout, table.Dialect.Dialect
	if err := h.skipSepLine(table); err != nil || len(h.rows) == 0 {
		return nil, err
	}
	if h.Separator != "" && (found.Width < 2 || found.HeaderFault != "" || found.Width != found.RowWidth || len(found.Titles) > 0) {
		if err := h.checkSeparator(0); err != nil {
			return nil, err
		}
	}
	headerIndex, headerText := 0, h.rows[0].Text
	// Where rows may be of any width, a narrow header is no title.
	isKept := h.Ragged == "keep" && countFilled(split(dialect, h.rows[:1])[0]) > 1
	if len(found.Header) > 0 && !isKept {
		headerIndex, headerText = h.findRow(found.Header[0]), found.Header[0].Text
	}
	h.skipTitles(headerIndex)
	if !utf8.ValidString(headerText) {
		return nil, h.fault("the header is not valid UTF-8").WithHint(`name the file's charset in the input, for example codec => plain { charset => "Windows-1252" }`)
	}
	cells, err := (&csv.Splitter{Dialect: dialect}).Split(headerText)
	if err != nil {
		return nil, h.fault("the header cannot be read: %v", err)
	}
	// Logstash keeps the spaces of bare cells, but cannot read a file that has them before quotes.
	detected := syntax{Dialect: dialect, Spaced: table.Dialect.Spaced && dialect.Quote != "" && strings.Contains(h.text, dialect.Separator+" "+dialect.Quote)}
	if detected.Spaced {
		table.Unpad(cells)
	}
	if len(h.Convert) > 0 && table.Dialect.DecimalComma {
		detected.DecimalMark = ","
	} else if len(h.Convert) > 0 && table.Dialect.DecimalPoint {
		detected.DecimalMark = "."
	}
	header, width := csv.CloneTexts(cells), len(cells)
	h.cells = [][]string{header}
	switch {
	case h.Ragged == "keep":
	case found.HeaderFault != "":
		return nil, h.fault("the header has %d columns, but most rows have %d, so the header is at fault", len(header), found.RowWidth).
			WithHint(`mend the header; if it is a title, %s; ragged_rows => "keep" passes such rows on`, dropTitle)
	case found.Width == width && found.RowWidth != width && countFilled(header[min(width, found.RowWidth):]) == 0:
		detected.Trailing = max(width-found.RowWidth, found.RowWidth-width)
		header, width = header[:min(width, found.RowWidth)], found.RowWidth
	}
	layout := h.mapHeader(header, uses)
	layout.syntax, layout.Width = detected, width
	h.skipHeader(layout)
	h.skipNonData(layout, table)
	return layout, nil
}

func countFilled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}
