package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer/destination"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format"
	"datastash/internal/format/schema"
)

// Preview is what an import with some choices would do.
type Preview struct {
	File string `json:"file"`
	Size int64  `json:"size"`
	// Description says how the file is written, and Format is the name of its format.
	Description string   `json:"description"`
	Format      string   `json:"format"`
	Notes       []Notice `json:"notes"`
	// Obstacle, if set, is why the import cannot start. The counts from Ready on are then 0.
	Obstacle      string `json:"obstacle"`
	ObstacleFixes []Fix  `json:"obstacle_fixes"`
	// Choices are the request's, with those that the table remembers.
	Choices ImportOptions    `json:"choices"`
	Table   string           `json:"table"`
	Mode    destination.Mode `json:"mode"`
	Command string           `json:"command"`

	Columns []Column `json:"columns"`
	// Total counts the rows of the file: those that are Ready, SetAside or AlreadyLoaded.
	Total         int64 `json:"total"`
	Ready         int64 `json:"ready"`
	SetAside      int64 `json:"set_aside"`
	AlreadyLoaded int64 `json:"already_loaded"`
	// Replaced are among Ready, and Deleted among the table's rows.
	Replaced   int64 `json:"replaced"`
	Deleted    int64 `json:"deleted"`
	IsNewTable bool  `json:"new_table"`
	// Rows are the first that would be written or rejected, and Problems the first that would be rejected.
	Rows     []Row `json:"rows"`
	Problems []Row `json:"problems"`
}

// Column describes a column's values in the whole file.
type Column struct {
	Field string `json:"field"`
	// Name is what the table will call it.
	Name string `json:"name"`
	// Skipped is also set for a column with the same name as one the user skipped.
	Skipped bool `json:"skipped"`
	Masked  bool `json:"masked"`
	Key     bool `json:"key"`
	// Detected is the type that holds every value, and Type the one that the job gives it.
	Detected schema.Kind `json:"detected"`
	Type     schema.Kind `json:"type"`
	// Stored says what the existing table does with the column.
	Stored string   `json:"stored,omitempty"`
	Notes  []Notice `json:"notes,omitempty"`
	Values int64    `json:"values"`
	Nulls  int64    `json:"nulls"`
	// Least and Greatest are set for numbers and times.
	Least    string `json:"least,omitempty"`
	Greatest string `json:"greatest,omitempty"`
	Longest  int    `json:"longest"`
}

// Preview reads an upload as an import would, and writes to no table. It keeps c as the upload's draft.
func (h *Hub) Preview(ctx context.Context, upload string, c ImportOptions) (*Preview, error) {
	u, err := h.upload(upload)
	if err != nil {
		return nil, err
	}
	release, err := acquireSlot(ctx, h.reading)
	if err != nil {
		return nil, err
	}
	defer release()
	s, err := h.resolveChoices(ctx, u, c)
	if err == nil {
		err = h.saveDraft(s)
	}
	if err != nil {
		return nil, err
	}
	part := s.job.Parts[0]
	p := &Preview{
		File: u.Name, Size: u.Size, Description: describeLayout(part.Reader.Describe()), Format: part.Format, Notes: s.listNotes(),
		Choices: s.choices, Table: s.job.TableName(), Mode: s.job.Destination.Mode, Command: h.formatCommand(s),
		Columns: s.describeColumns(), Total: part.Rows + part.Malformed, Rows: []Row{}, Problems: []Row{},
	}
	run := new(dryRunResult)
	obstacle := cmp.Or(s.obstacle, h.checkJob(s.job))
	if obstacle == nil {
		run, obstacle = h.runPreview(ctx, s)
	}
	if obstacle != nil {
		notice := DescribeError(obstacle)
		p.Obstacle, p.ObstacleFixes, run = notice.Text, notice.Fixes, new(dryRunResult)
	} else {
		p.addForecast(run)
	}
	if len(p.Columns) == 0 {
		return p, nil
	}
	return p, u.explain(cmp.Or(ctx.Err(), s.addRows(ctx, p, run)))
}

// addForecast adds the counts and the drift that a dry run has found.
func (p *Preview) addForecast(run *dryRunResult) {
	forecast := run.forecast
	p.Ready, p.SetAside, p.Replaced, p.Deleted = run.counts.Written, run.counts.SetAside, forecast.Replaced, forecast.Deleted
	if p.Ready == 0 && p.SetAside > 0 {
		p.Deleted = 0 // A replacement keeps the old rows if every new one is rejected.
	}
	p.AlreadyLoaded = max(p.Total-p.Ready-p.SetAside, 0)
	loaded := map[string]*Column{}
	for i := range p.Columns {
		if column := &p.Columns[i]; !column.Skipped {
			if storedType := forecast.StoredTypes[len(loaded)]; storedType != "" {
				column.Stored = "stored as " + strings.ToLower(storedType)
			}
			loaded[column.Name] = column
		}
	}
	var added []*Column
	var missing []string
	for _, change := range forecast.Changes {
		switch column := loaded[change.Column]; {
		case change.Kind == sqldb.CreateTable:
			p.IsNewTable = true
		case change.Kind == sqldb.MissingColumn:
			missing = append(missing, change.Column)
		case change.Kind == sqldb.AddColumn && column != nil:
			column.Stored, added = "new column", append(added, column)
		case change.Kind == sqldb.RetypeColumn && column != nil:
			column.Stored = strings.ToLower(fmt.Sprintf("changes from %s to %s", change.OldType, change.NewType))
		}
	}
	p.addDriftNotes(added, missing)
	if forecast.RepeatedKeys > 0 {
		p.Notes = append(p.Notes, Notice{Text: "the file has " + diag.Plural(forecast.RepeatedKeys, "row") + " with the key of an earlier row; the last one for each key is kept"})
	}
	if forecast.Conflicts > 0 {
		p.Notes = append(p.Notes, Notice{
			Text:  "the table will refuse " + diag.Plural(forecast.Conflicts, "row") + " for a value that it has already and that must be unique",
			Fixes: []Fix{{Label: "Update by key", Options: map[string]any{"mode": destination.Upsert}}},
		})
	}
}

// addDriftNotes names the new and the missing columns, and offers to match them.
func (p *Preview) addDriftNotes(added []*Column, missing []string) {
	const maxOffers = 3
	var names []string
	for _, column := range added {
		names = append(names, column.Name)
		if len(missing) == 0 || len(missing) > maxOffers {
			continue
		}
		note := Notice{Text: "the table has no such column"}
		for _, name := range missing {
			note.Fixes = append(note.Fixes, Fix{Label: "Load into " + name, Columns: []columnPatch{{"field": column.Field, "name": name}}})
		}
		column.Notes = append(column.Notes, note)
	}
	if len(names) > 0 {
		p.Notes = append(p.Notes, Notice{Text: "new in the table: " + strings.Join(names, ", ")})
	}
	if len(missing) > 0 {
		p.Notes = append(p.Notes, Notice{Text: "in the table, but not loaded from this file: " + strings.Join(missing, ", ")})
	}
}

func describeLayout(d *format.Description) string {
	traits := []string{d.Label}
	if d.Delimiter != "" {
		names := map[string]string{",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
		traits[0] += " with " + cmp.Or(names[d.Delimiter], d.Delimiter)
	}
	if d.DecimalComma {
		traits = append(traits, "decimal comma")
	}
	if d.TextCells && d.Columns != nil && !d.IsHeaderless {
		traits = append(traits, fmt.Sprintf("header on line %d", d.Header.Line+1))
	}
	return strings.Join(traits, " · ")
}

// listNotes returns where the choices come from, the importer's notes and its first repairs.
func (s *setup) listNotes() []Notice {
	notes, part := []Notice{}, s.job.Parts[0]
	if s.remembered != nil {
		note := Notice{Text: "the table " + s.job.TableName() + " remembers the choices of its last import"}
		if name := s.upload.nameDefaultTable(s.choices.ReadOptions); !strings.EqualFold(name, s.job.TableName()) {
			note.Fixes = []Fix{{Label: "Use the table " + name + " instead", Options: map[string]any{"table": name}}}
		}
		notes = append(notes, note)
	}
	if len(s.suspects) > 0 {
		fix := Fix{Label: "Load them"}
		for _, field := range s.suspects {
			fix.Columns = append(fix.Columns, columnPatch{"field": field, "skip": false})
		}
		notes = append(notes, Notice{Fixes: []Fix{fix}, Text: fmt.Sprintf("the file lacks %s, which must not be loaded as it is, so the columns that may be it under another name are skipped: %s",
			strings.Join(s.missingHidden, ", "), strings.Join(s.suspects, ", "))})
	}
	for _, text := range slices.Concat(s.job.DescribeNotes(part), s.transformed.Repairs) {
		notes = append(notes, newNotice(text))
	}
	if part.Repaired > int64(len(s.transformed.Repairs)) {
		notes = append(notes, Notice{Text: fmt.Sprintf("repaired %d rows in all", part.Repaired)})
	}
	return notes
}

func (s *setup) describeColumns() []Column {
	job, loaded := s.job, s.job.ListColumns()
	var names []string
	for _, c := range loaded {
		names = append(names, c.Name)
	}
	names, columns := schema.Names(names, job.Destination.ReservedNames()...), []Column{}
	for _, c := range job.Columns {
		choice := s.choices.getChoice(c.Field)
		column := Column{
			Field: c.Field, Name: cmp.Or(schema.Normalize(c.Name), c.Field), Detected: cmp.Or(c.Stats.Type().Kind, schema.Text),
			Values: c.Stats.Values(), Longest: c.Stats.Length, Skipped: c.Skip, Masked: isTrue(choice.Mask), Key: slices.Contains(job.Destination.Key, c.Field),
		}
		if !c.Skip {
			c, loaded = loaded[0], loaded[1:]
			column.Name, names = cmp.Or(schema.Normalize(choice.Name), names[0]), names[1:]
			if s.obstacle != nil && choice.Name == "" { // a clash must not show as this column's rename
				column.Name = cmp.Or(schema.Normalize(c.Name), column.Name)
			}
		}
		if column.Type = cmp.Or(c.Type.Kind, schema.Text); c.Type.Kind == schema.Text {
			column.Values += c.Stats.Blank
		}
		column.Nulls = max(job.Parts[0].Rows-column.Values, 0)
		if likely, _ := c.Stats.Likely(); c.Type.Kind == likely.Kind || c.Type.Kind.IsNumber() && likely.Kind.IsNumber() {
			column.Least, column.Greatest, _ = c.Stats.Range()
		}
		// Only the inspection without transforms has examples.
		note := s.transformed.ColumnNotes[c.Field]
		if sourceNote, hasNote := s.source.ColumnNotes[c.Field]; hasNote && !job.Transforms.IsEmpty() && c.Type.Kind == schema.Text && choice.DateFormat == "" {
			note = sourceNote
		}
		if note.Text != "" && !c.Declared && !c.Skip && !column.Masked {
			column.Notes = append(column.Notes, describeColumnNote(c.Field, note))
		}
		if count := c.CountNullTexts(); count > 0 && !c.Skip {
			column.Notes = append(column.Notes, Notice{Text: "null markers read as null: " + fmt.Sprint(count)})
		}
		columns = append(columns, column)
	}
	return columns
}
