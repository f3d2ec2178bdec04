package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"path"
	"slices"

	"datastash/internal/command/importer"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/internal/format/xlsx"
	"datastash/internal/storage"
)

// Opening is what the review of an upload starts with.
type Opening struct {
	File string `json:"file"`
	// Parts lists the sheets or archive members, if there are several. Choices are those for Part.
	Parts   []Part        `json:"parts"`
	Part    string        `json:"part"`
	Choices ImportOptions `json:"choices"`
	// Tables are those that remember choices.
	Tables []string `json:"tables"`
}

// Part is a sheet or an archive member, and the table that it would fill.
type Part struct {
	Name  string `json:"name"`
	Table string `json:"table"`
}

// drafts holds the choices of each part's last preview, so that any tab continues with them.
type drafts struct {
	Version  int                      `json:"version"`
	LastPart string                   `json:"last_part"`
	ByPart   map[string]ImportOptions `json:"by_part"`
}

func (u *Upload) loadDrafts() (d drafts) {
	if !u.load(draftsFile, &d) || d.Version != formatVersion {
		return drafts{Version: formatVersion, ByPart: map[string]ImportOptions{}}
	}
	return d
}

func (h *Hub) saveDraft(s *setup) error {
	h.drafting.Lock()
	defer h.drafting.Unlock()
	d, r := s.upload.loadDrafts(), s.choices.ReadOptions
	d.LastPart = cmp.Or(r.Member, r.Sheet)
	d.ByPart[d.LastPart] = s.choices
	return s.upload.save(draftsFile, d)
}

// Open returns the draft for a part of an upload, or else the table that its columns suggest.
// Without part it takes the last one that was previewed.
func (h *Hub) Open(ctx context.Context, upload, part string) (*Opening, error) {
	u, err := h.upload(upload)
	if err != nil {
		return nil, err
	}
	release, err := acquireSlot(ctx, h.reading)
	if err != nil {
		return nil, err
	}
	defer release()
	names, areMembers := u.listParts(ctx)
	selectPart := func(name string) ReadOptions {
		if areMembers {
			return ReadOptions{Member: name}
		}
		return ReadOptions{Sheet: name}
	}
	d, remembered := u.loadDrafts(), h.listTableChoices()
	o := &Opening{File: u.Name, Part: cmp.Or(part, d.LastPart), Parts: []Part{}, Tables: []string{}}
	if len(names) < 2 {
		o.Part, names = d.LastPart, nil
	} else if !slices.Contains(names, o.Part) {
		o.Part = u.selectDefaultPart(ctx, names, areMembers, remembered)
	}
	if _, hasDraft := d.ByPart[o.Part]; !hasDraft {
		c := ImportOptions{ReadOptions: selectPart(o.Part)}
		c.Table = u.suggestTable(ctx, c.ReadOptions, remembered)
		d.ByPart[o.Part] = c
	}
	// A remembered option that makes this file unreadable must show, so that it can be cleared. The preview reports any error.
	o.Choices, _, _ = h.recallChoices(u, d.ByPart[o.Part])
	for _, name := range names {
		o.Parts = append(o.Parts, Part{name, cmp.Or(d.ByPart[name].Table, u.nameDefaultTable(selectPart(name)))})
	}
	for _, stored := range remembered {
		o.Tables = append(o.Tables, stored.Options.Table)
	}
	return o, nil
}

// listParts returns the sheets of a workbook, or the table files of an archive. The preview reports any error.
func (u *Upload) listParts(ctx context.Context) (names []string, areMembers bool) {
	if object, err := storage.OpenObject(ctx, u.path(), "", storage.Options{}); err == nil {
		defer object.Close()
		if xlsx.MayBe(object.Magic) {
			if visible, hidden, err := xlsx.ListSheets(ctx, object); err == nil {
				return append(visible, hidden...), false
			}
		}
	}
	names, _ = storage.ListTableMembers(ctx, u.path(), format.NewExpandOptions(slog.New(slog.DiscardHandler)))
	return names, len(names) > 0
}

// selectDefaultPart returns the sheet that a table remembers, or else the part that the command would read first.
func (u *Upload) selectDefaultPart(ctx context.Context, names []string, areMembers bool, remembered []*tableChoices) string {
	if areMembers {
		return names[0]
	}
	for _, stored := range remembered {
		if sheet := stored.Options.ReadOptions.Sheet; slices.Contains(names, sheet) {
			return sheet
		}
	}
	if inspected, err := u.inspect(ctx, "", ReadOptions{}.toImporter()); err == nil {
		return inspected.Job.Parts[0].Reader.Describe().Selection
	}
	return names[0]
}

// nameDefaultTable names a table after the user's file and its part, not after the server's copy.
func (u *Upload) nameDefaultTable(r ReadOptions) string {
	name := copySuffixPattern.ReplaceAllString(u.Name, "$1")
	if r.Member != "" {
		name = path.Base(r.Member)
	}
	table := importer.DefaultTableName(name, "imported")
	if r.Sheet != "" {
		return schema.Normalize(table + "_" + r.Sheet)
	}
	return table
}

// suggestTable returns the remembered table whose columns are most like those of the part that
// selection names, or "" for the default name. It reads the file as each of those tables would.
func (u *Upload) suggestTable(ctx context.Context, selection ReadOptions, remembered []*tableChoices) (table string) {
	const minOverlap, maxReadings, sampleRowCount = 0.6, 12, 200
	bestOverlap, fieldsByReading := 0.0, map[string][]string{}
	for _, stored := range remembered {
		if stored.Options.Table == u.nameDefaultTable(selection) {
			return ""
		}
		r := stored.Options.ReadOptions
		r.Sheet, r.Member, r.DateFormat, r.Decimal = selection.Sheet, selection.Member, "", ""
		key, _ := json.Marshal(r) // plain fields cannot fail
		fields, isRead := fieldsByReading[string(key)]
		if !isRead && len(fieldsByReading) < maxReadings {
			options := r.toImporter()
			options.Limit, options.Identify = sampleRowCount, false
			if inspected, err := u.inspect(ctx, r.Member, options); err == nil {
				fields = listFields(inspected.Job)
			}
			fieldsByReading[string(key)] = fields
		}
		if overlap := measureOverlap(fields, stored.Fields); overlap >= minOverlap && overlap > bestOverlap {
			table, bestOverlap = stored.Options.Table, overlap
		}
	}
	return table
}
