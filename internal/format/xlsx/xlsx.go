// Package xlsx reads one sheet of an Excel workbook as CSV, so that its titles,
// header and types are found as in any other table file.
//
// A cell gives its value, not its looks: numbers have a decimal point and no
// grouping, and dates are ISO 8601. Memory does not grow with the sheet; its
// cells wait in temporary files.
//
// excelize would add megabytes to the binary, and its encoding/xml tokenizer takes
// several times the CPU. BenchmarkXLSX in bench/libraries compares the two.
package xlsx

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

	"datastash/internal/base/diag"
	"datastash/internal/storage"
)

const (
	zipMagic = "PK\x03\x04"
	// compoundMagic starts both .xls files and encrypted workbooks.
	compoundMagic = "\xd0\xcf\x11\xe0"
)

// MayBe reports whether a file that starts with head is for Read to read, or
// to explain.
func MayBe(head string) bool {
	return strings.HasPrefix(head, zipMagic) || strings.HasPrefix(head, compoundMagic)
}

// Sheet is a sheet that has been read.
type Sheet struct {
	Name string
	// Text is the cells as UTF-8 CSV, with one record for each row from row 1 on.
	// The caller closes it.
	Text *storage.Spooled
	// Notes say what the user should know of the sheet and its neighbours.
	Notes []string

	// hasFractions is set if a number cell has a decimal mark.
	hasFractions bool
}

// Read reads a sheet, given by its name or its number from 1. By default that
// is the first one that is visible, not empty and no cover sheet.
func Read(ctx context.Context, r io.Reader, sheet string) (*Sheet, error) {
	return readWithMark(ctx, r, sheet, false)
}

// readWithMark is Read, which writes numbers with a comma if decimalComma is set.
func readWithMark(ctx context.Context, r io.Reader, sheet string, decimalComma bool) (*Sheet, error) {
	file, err := storage.Spool(r)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	book, err := openBook(file.Reader())
	if err != nil {
		return nil, err
	}
	candidates, err := book.choose(sheet)
	if err != nil {
		return nil, err
	}
	book.decimalComma = decimalComma
	s, err := book.readFirstTable(ctx, candidates)
	if err != nil {
		return nil, err
	}
	if s != nil {
		if sheet == "" && len(book.sheets) > 1 {
			s.Notes = append(s.Notes, "only one sheet is read; --sheet chooses among "+book.names())
		}
		return s, nil
	}
	if sheet == "" {
		return nil, fmt.Errorf("every visible sheet is empty; the sheets are %s", book.names())
	}
	return nil, fmt.Errorf("sheet %q %w; the sheets are %s", candidates[0].Name, ErrEmptySheet, book.names())
}

// ErrEmptySheet is the error of a chosen sheet without cells.
var ErrEmptySheet = errors.New("is empty")

// ListSheets returns the names of the sheets of a workbook that has not been read yet.
func ListSheets(ctx context.Context, object *storage.Object) (visible, hidden []string, err error) {
	raw, err := object.OpenRaw(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer raw.Close()
	file, err := storage.Spool(raw)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	book, err := openBook(file.Reader())
	if err != nil {
		return nil, nil, err
	}
	for _, sheet := range book.sheets {
		if sheet.hidden() {
			hidden = append(hidden, sheet.Name)
		} else {
			visible = append(visible, sheet.Name)
		}
	}
	return visible, hidden, nil
}

// readFirstTable returns the first of candidates that is neither empty nor a cover
// sheet, or else the first cover sheet, or nil.
func (b *book) readFirstTable(ctx context.Context, candidates []sheetEntry) (*Sheet, error) {
	var covers []*Sheet
	defer func() {
		for _, cover := range covers {
			cover.Text.Close()
		}
	}()
	for _, entry := range candidates {
		s, err := b.read(ctx, entry)
		switch {
		case err != nil:
			return nil, fmt.Errorf("sheet %q: %w", entry.Name, err)
		case s.Text.Size == 0:
			s.Text.Close()
		case len(candidates) > 1 && s.isCover():
			covers = append(covers, s)
		default:
			for _, cover := range covers {
				s.Notes = append(s.Notes, fmt.Sprintf("skipping the cover sheet %q", cover.Name))
			}
			return s, nil
		}
	}
	if len(covers) == 0 {
		return nil, nil
	}
	first := covers[0]
	covers = covers[1:]
	return first, nil
}

// read takes two passes, since a sheet's width and its merged cells are known
// only after its last row.
func (b *book) read(ctx context.Context, entry sheetEntry) (*Sheet, error) {
	var texts sharedTexts
	defer texts.close()
	cells := &grid{book: b, zeroIsUnset: b.recalculates}
	defer cells.close()
	group, groupCtx := errgroup.WithContext(ctx)
	startScan := func(scan func() error) { group.Go(func() error { return diag.CatchPanic(scan) }) }
	startScan(func() error { return b.scan(groupCtx, b.textsPath, texts.load) })
	startScan(func() error {
		err := b.scan(groupCtx, entry.path, cells.load)
		if errors.Is(err, errZerosAreValues) {
			cells.close()
			*cells = grid{book: b}
			err = b.scan(groupCtx, entry.path, cells.load)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	text, err := storage.NewSpool()
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriterSize(text, bufferSize)
	if err = cells.writeCSV(ctx, out, &texts); err == nil {
		err = out.Flush()
	}
	if err != nil {
		text.Close()
		return nil, err
	}
	return &Sheet{Name: entry.Name, Text: text, Notes: cells.notes(), hasFractions: cells.hasFractions}, nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the workbook is damaged: %s; get another copy, or open it and save it again", fmt.Sprintf(format, args...))
}
