package importer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/internal/format/xlsx"
	"datastash/internal/storage"
)

// AllSheets is the name that selects every visible sheet.
const AllSheets = "*"

// InspectSheets is Inspect for several sheets of each workbook. It returns a job for each
// set of columns. If there are several, each has the name of its first sheet as its SheetTable.
func InspectSheets(ctx context.Context, arguments, sheets []string, o Options) (jobs []*Job, err error) {
	sources, err := format.ExpandSources(ctx, arguments, o.destination.To)
	if err != nil {
		return nil, err
	}
	var groups [][]*SourceRange
	defer func() {
		for _, p := range slices.Concat(groups...) {
			if err != nil {
				p.Close()
			}
		}
	}()
	for _, location := range sources.Locations {
		parts, err := openSheets(ctx, location, sheets, o.Options)
		for _, p := range parts {
			index := slices.IndexFunc(groups, func(group []*SourceRange) bool { return slices.Equal(group[0].listSortedKeys(), p.listSortedKeys()) })
			if index < 0 {
				index, groups = len(groups), append(groups, nil)
			}
			groups[index] = append(groups[index], p)
		}
		if err != nil {
			return nil, err
		}
	}
	var names []string
	for _, group := range groups {
		names = append(names, group[0].Reader.Describe().Selection)
	}
	switch {
	case len(groups) == 0:
		return nil, errors.New("none of the sheets holds a table")
	case len(groups) > 1 && !o.destination.Lookup().HasTables:
		return nil, &diag.Problem{
			Message: fmt.Sprintf("the sheets %q have different columns, so each needs a table of its own", names),
			Hint:    "import into a database, such as --to book.db, or choose sheets with the same columns",
		}
	}
	for i, tableName := range schema.Names(names) {
		job, err := inspectParts(ctx, groups[i], nameDefaultTable(arguments, sources), o)
		if err != nil {
			return nil, err
		}
		if jobs = append(jobs, job); len(groups) > 1 {
			job.SheetTable = tableName
		}
		if err := job.keepSheetTable(ctx, &o); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// keepSheetTable sets SheetTable to that of the table that has loaded one of the job's sheets, if
// there is one. Otherwise a sheet with other columns would move the others to a new table.
func (j *Job) keepSheetTable(ctx context.Context, o *Options) error {
	if !o.destination.Lookup().HasTables {
		return nil
	}
	candidates := []string{j.SheetTable, ""}
	var sources []*checkpoint.Source
	for _, p := range j.Parts {
		sources = append(sources, j.describeSource(p))
		if name := schema.Normalize(p.Reader.Describe().Selection); !slices.Contains(candidates, name) {
			candidates = append(candidates, name)
		}
	}
	in := &inspection{Job: j, options: o}
	for _, j.SheetTable = range slices.Compact(candidates) {
		var isLoaded bool
		err := in.useHistory(func(work *workList) (err error) {
			isLoaded, err = work.store.HasLocation(ctx, sources)
			return err
		})
		if isLoaded || err != nil {
			return err
		}
	}
	j.SheetTable = candidates[0]
	return nil
}

func (p *SourceRange) listSortedKeys() (keys []string) {
	for _, key := range p.Reader.Describe().Keys() {
		keys = append(keys, foldName(key))
	}
	slices.Sort(keys)
	return keys
}

// openSheets opens the sheets of the workbook at location. Under AllSheets, it reports and skips those without a table.
func openSheets(ctx context.Context, location string, names []string, o format.Options) (parts []*SourceRange, err error) {
	if location == storage.Stdin {
		return nil, errors.New("several sheets cannot be read from standard input; save the workbook in a file")
	}
	takesAll := slices.Contains(names, AllSheets)
	if takesAll {
		if names, err = listVisibleSheets(ctx, location); err != nil {
			return nil, err
		}
	}
	for _, o.Sheet = range names {
		p := new(SourceRange)
		err := p.open(ctx, location, &o, storage.Options{})
		reader, _ := p.Reader.(*xlsx.Reader)
		switch {
		case takesAll && (errors.Is(err, xlsx.ErrEmptySheet) || err == nil && len(names) > 1 && reader.IsCover):
			slog.Info(fmt.Sprintf("skipping the sheet %q, which holds no table", o.Sheet), "file", p.Name)
			p.Close()
		case err != nil:
			p.Close()
			return parts, err
		case slices.ContainsFunc(parts, func(other *SourceRange) bool { return other.Reader.Describe().Selection == reader.Sheet }):
			p.Close() // it was named twice
		default:
			p.Name += "[" + reader.Sheet + "]"
			parts = append(parts, p)
		}
	}
	return parts, nil
}

func listVisibleSheets(ctx context.Context, location string) ([]string, error) {
	object, err := storage.OpenObject(ctx, location, "", storage.Options{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	visible, hidden, err := xlsx.ListSheets(ctx, object)
	if err != nil {
		return nil, object.WrapError(err)
	}
	if len(hidden) > 0 {
		slog.Info("skipping the hidden sheets "+strings.Join(hidden, ", ")+"; --sheet NAME loads one", "file", object.Name)
	}
	return visible, nil
}
