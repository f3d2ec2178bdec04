package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"datastash/internal/command/importer"
	"datastash/internal/format/schema"
)

// columnFlags are an import's changes to its columns.
type columnFlags struct{ types, renames, drops []string }

func (f *columnFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.types, "type", nil, "give a column a type, as `COLUMN=TYPE`; rows that do not fit are set aside")
	flags.StringArrayVar(&f.renames, "rename", nil, "rename a column, as `OLD=NEW`")
	flags.StringArrayVar(&f.drops, "drop", nil, "leave out `COLUMNS`")
}

// check finds the mistakes that show without the sources.
func (f *columnFlags) check() error {
	for _, flag := range f.types {
		if _, name, ok := cutAssignment(flag); !ok {
			return errors.New("write --type as COLUMN=TYPE, for example --type zip=text")
		} else if _, err := schema.ParseType(name); err != nil {
			return fmt.Errorf("--type: %w", err)
		}
	}
	for _, flag := range f.renames {
		if _, _, ok := cutAssignment(flag); !ok {
			return errors.New("write --rename as OLD=NEW")
		}
	}
	return nil
}

func (f *columnFlags) apply(job *importer.Job) error {
	var edits []importer.ColumnEdit
	for _, flag := range f.types {
		column, typeName, _ := cutAssignment(flag)
		edits = append(edits, importer.ColumnEdit{Flag: "--type", Column: column, Type: typeName})
	}
	f.drops, job.Destination.Key = splitColumnLists(job, f.drops), splitColumnLists(job, job.Destination.Key)
	if len(job.Columns) == 0 && !job.Transforms.IsEmpty() {
		return nil // no row is left to load
	}
	for _, column := range f.drops {
		edits = append(edits, importer.ColumnEdit{Flag: "--drop", Column: column, Drop: true})
	}
	for _, flag := range f.renames {
		column, name, _ := cutAssignment(flag)
		edits = append(edits, importer.ColumnEdit{Flag: "--rename", Column: column, Name: name})
	}
	if err := job.ApplyColumnEdits(edits); err != nil {
		return err
	}
	for _, name := range job.Destination.Key {
		if _, err := job.Column(name); err != nil {
			return fmt.Errorf("--key: %w", err)
		}
	}
	return nil
}

func splitColumnLists(job *importer.Job, lists []string) (names []string) {
	for _, list := range lists {
		names = append(names, job.SplitColumnList(list)...)
	}
	return names
}

// cutAssignment splits COLUMN=VALUE. A column's name may hold = itself.
func cutAssignment(flag string) (column, value string, ok bool) {
	column, value, _ = strings.CutLast(flag, "=")
	return column, value, column != "" && value != ""
}
