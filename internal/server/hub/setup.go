package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer"
	"datastash/internal/command/importer/destination"
	"datastash/internal/command/importer/transform"
	"datastash/internal/command/validate"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format/schema"
	"datastash/internal/server/ingest"
)

// setup is the job that some choices make of an upload. The preview, the import and the command all come from it.
type setup struct {
	upload  *Upload
	choices ImportOptions
	// remembered is nil unless the table has choices.
	remembered *tableChoices
	// source is the inspection without the choices for columns, and transformed the one with them.
	source, transformed *inspection
	job                 *importer.Job
	fields              []string
	// missingHidden are the hidden columns that the file lacks. The columns in suspects may be those renamed, and are skipped.
	missingHidden, suspects []string
	// edits and dateFormats are the values of the command's flags.
	edits       []importer.ColumnEdit
	dateFormats []string
	// obstacle, if set, is why the job cannot start.
	obstacle error
}

// resolveChoices returns the setup for c and the choices that its table remembers.
func (h *Hub) resolveChoices(ctx context.Context, u *Upload, c ImportOptions) (*setup, error) {
	c, remembered, err := h.recallChoices(u, c)
	if err != nil {
		return nil, err
	}
	s, err := h.newSetup(ctx, u, c)
	if err == nil {
		s.remembered = remembered
	}
	return s, err
}

// recallChoices returns c with the choices that its table remembers, and those alone, which may be nil.
func (h *Hub) recallChoices(u *Upload, c ImportOptions) (ImportOptions, *tableChoices, error) {
	table := cmp.Or(strings.TrimSpace(c.Table), u.nameDefaultTable(c.ReadOptions))
	remembered, err := readTableChoices(h.getTableChoicesPath(table))
	if err != nil {
		return c, nil, err
	}
	return includeRemembered(c, table, remembered), remembered, nil
}

// newSetup returns the setup for exactly c, whose BasedOn names the table.
func (h *Hub) newSetup(ctx context.Context, u *Upload, c ImportOptions) (*setup, error) {
	s, options := &setup{upload: u, choices: c}, c.ReadOptions.toImporter()
	var err error
	if s.source, err = u.inspect(ctx, c.ReadOptions.Member, options); err != nil {
		return nil, err
	}
	s.fields = listFields(s.source.Job)
	s.bindChoices()
	errTransforms := s.addTransforms(&options)
	if errTransforms == nil {
		s.transformed, errTransforms = u.inspect(ctx, c.ReadOptions.Member, options)
	}
	if errTransforms != nil {
		s.transformed = s.source // so that the page can show the choice to undo
	}
	s.job = s.transformed.Job
	s.job.Destination = destination.Options{To: h.Database, Table: c.BasedOn, Again: c.Again, Audit: c.Audit, Mode: s.choices.getMode()}
	s.obstacle = errors.Join(errTransforms, checkTableName(c.BasedOn), s.editColumns(), s.setKey())
	if s.obstacle == nil && c.Contract != nil {
		s.obstacle = u.explain(s.applyContract(ctx))
	}
	return s, ctx.Err()
}

func checkTableName(table string) error {
	if strings.Contains(table, ".") {
		return errors.New("a table's name cannot hold a dot here")
	}
	return ingest.CheckName(table)
}

// bindChoices respells each choice as the file spells its column, and finds missingHidden and suspects.
func (s *setup) bindChoices() {
	c := &s.choices
	unbound := c.Columns
	c.Columns = nil
	for _, choice := range unbound {
		if slices.Contains(s.fields, choice.Field) {
			choice = overlay(c.getChoice(choice.Field), choice)
		} else if indexes := transform.FindColumns(choice.Field, s.fields, nil); len(indexes) > 0 {
			choice.Field = s.fields[indexes[0]]
			choice = overlay(choice, c.getChoice(choice.Field)) // a choice under the file's own spelling is the later one
		} else if choice.isHidden() {
			s.missingHidden = append(s.missingHidden, choice.Field)
		}
		c.setChoice(choice)
	}
	if len(s.missingHidden) == 0 && c.KnownFields == nil {
		c.KnownFields = s.fields
	}
	for i := 0; len(s.missingHidden) > 0 && i < len(s.fields); i++ {
		choice := c.getChoice(s.fields[i])
		if choice.Skip == nil && !choice.isHidden() && transform.FindColumns(choice.Field, c.KnownFields, nil) == nil {
			s.suspects = append(s.suspects, choice.Field)
		}
	}
}

// listChoices returns the choices for the file's columns, in its order, with the suspects skipped.
func (s *setup) listChoices() (choices []ColumnChoice) {
	for _, field := range s.fields {
		choice := s.choices.getChoice(field)
		if slices.Contains(s.suspects, field) {
			choice.Skip = new(true)
		}
		choices = append(choices, choice)
	}
	return choices
}

// addTransforms adds the choices that change the first pass to o.
func (s *setup) addTransforms(o *importer.Options) error {
	o.Nulls, o.Transforms.Trim = s.choices.Nulls, s.choices.Trim
	if o.DateFormat != "" {
		s.dateFormats = []string{o.DateFormat}
	}
	for _, choice := range s.listChoices() {
		if isTrue(choice.Skip) {
			continue
		}
		if choice.DateFormat != "" {
			s.dateFormats = append(s.dateFormats, choice.Field+"="+choice.DateFormat)
		}
		if choice.Lowercase {
			o.Transforms.Lowercase = append(o.Transforms.Lowercase, choice.Field)
		}
		if isTrue(choice.Mask) {
			o.Transforms.Mask = append(o.Transforms.Mask, choice.Field)
		}
	}
	o.DateFormat = strings.Join(s.dateFormats, schema.DateFormatSeparator)
	if o.Transforms.Prepare() != nil { // Only the key of a mask can be missing.
		return errors.New("this server cannot mask a column until its operator gives it and its workers a mask key")
	}
	return nil
}

// editColumns applies the skips, types and names.
func (s *setup) editColumns() (err error) {
	for _, choice := range s.listChoices() {
		// A table gets the normalised name, which unlike the typed one can hold no = and shows every clash.
		edit := importer.ColumnEdit{Column: choice.Field, Name: schema.Normalize(choice.Name), Type: choice.Type}
		if s.choices.Contract != nil || isTrue(choice.Mask) {
			edit.Type = ""
		}
		if isTrue(choice.Skip) {
			edit = importer.ColumnEdit{Column: choice.Field, Drop: true}
		} else if edit.Name == "" && strings.TrimSpace(choice.Name) != "" {
			err = errors.Join(err, fmt.Errorf("%q cannot name the column %s; use letters or digits", choice.Name, choice.Field))
		}
		if edit != (importer.ColumnEdit{Column: choice.Field}) {
			s.edits = append(s.edits, edit)
		}
	}
	err = errors.Join(err, s.job.ApplyColumnEdits(s.edits))
	for _, edit := range s.edits {
		clashes := func(c importer.Column) bool {
			return c.Field != edit.Column && !c.Skip && schema.Normalize(c.Name) == edit.Name
		}
		if err == nil && edit.Name != "" && slices.ContainsFunc(s.job.Columns, clashes) {
			err = fmt.Errorf("two columns would be called %q", edit.Name)
		}
	}
	return err
}

func (s *setup) setKey() error {
	d := &s.job.Destination
	for _, choice := range s.choices.Columns {
		if choice.Key && d.Mode != destination.Append && !slices.Contains(s.fields, choice.Field) {
			return &Notice{
				Text:  fmt.Sprintf("the file has no column %q, which is part of the key", choice.Field),
				Fixes: []Fix{{Label: "Remove it from the key", Columns: []columnPatch{{"field": choice.Field, "key": false}}}},
			}
		}
	}
	for _, column := range s.job.Columns {
		if s.choices.getChoice(column.Field).Key && !column.Skip && d.Mode != destination.Append {
			d.Key = append(d.Key, column.Field)
		}
	}
	if d.Mode == destination.Upsert && len(d.Key) == 0 {
		return errors.New("to update by key, press Key on the column that identifies a row")
	}
	return nil
}

func (s *setup) applyContract(ctx context.Context) error {
	contract, err := validate.ParseContract(&diag.File{Name: s.choices.Contract.Name, Text: s.choices.Contract.Text})
	switch {
	case err != nil:
		return err
	case contract.TableSchema != nil:
		return s.job.ApplyTableSchema(ctx, contract.TableSchema)
	}
	return s.job.ApplySavedColumns(contract.Columns)
}

// checkJob returns why a job cannot start. It does not touch the database.
func (h *Hub) checkJob(job *importer.Job) error {
	_, err := job.Plan(pipeline.Settings{DataDir: h.DataDir})
	return err
}
