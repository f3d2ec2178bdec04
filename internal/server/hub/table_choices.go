package hub

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"datastash/internal/command/importer/transform"
	"datastash/internal/storage/atomicfile"
	"datastash/internal/storage/state"
)

const tableChoicesVersion = 1

// tableChoices is what a table remembers of its last import from the page.
type tableChoices struct {
	Version int           `json:"version"`
	Options ImportOptions `json:"options"`
	// Fields are the columns of that import's file.
	Fields  []string  `json:"fields"`
	Updated time.Time `json:"updated"`
}

func (h *Hub) getTablesDirectory() string {
	return filepath.Join(h.DataDir, state.Name("tables", h.address.String()))
}

// getTableChoicesPath ignores the letter case of table, as SQLite does.
func (h *Hub) getTableChoicesPath(table string) string {
	return filepath.Join(h.getTablesDirectory(), state.Name("table", strings.ToLower(table))+".json")
}

// readTableChoices returns nil if there is no file at path. Any other failure is an
// error, since the file may name a column that must not be loaded.
func readTableChoices(path string) (*tableChoices, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	stored := new(tableChoices)
	if err == nil {
		err = json.Unmarshal(data, stored)
	}
	if err == nil && stored.Version != tableChoicesVersion {
		err = fmt.Errorf("they have version %d, and this program reads version %d", stored.Version, tableChoicesVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("the table's remembered choices in %s cannot be read: %w", path, err)
	}
	return stored, nil
}

// listTableChoices returns those that can be read, newest first.
func (h *Hub) listTableChoices() (all []*tableChoices) {
	entries, _ := os.ReadDir(h.getTablesDirectory()) // it is missing before the first import
	for _, entry := range entries {
		if stored, _ := readTableChoices(filepath.Join(h.getTablesDirectory(), entry.Name())); stored != nil && filepath.Ext(entry.Name()) == ".json" {
			all = append(all, stored)
		}
	}
	slices.SortFunc(all, func(a, b *tableChoices) int { return b.Updated.Compare(a.Updated) })
	return all
}

func (h *Hub) saveTableChoices(s *setup) error {
	o := mergeOptions(s.choices, ImportOptions{Table: s.job.TableName()})
	o.Again, o.BasedOn, o.ReadOptions.Member = false, "", ""
	for _, column := range s.job.Columns {
		if choice := o.getChoice(column.Field); column.Skip {
			choice.Skip = new(true)
			o.setChoice(choice)
		}
	}
	for i := range o.Columns {
		o.Columns[i].forgetReveals()
	}
	o.KnownFields = slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.KnownFields, s.fields))))
	data, _ := json.Marshal(tableChoices{tableChoicesVersion, o, s.fields, time.Now().UTC()}) // plain fields cannot fail
	if err := os.MkdirAll(h.getTablesDirectory(), 0o700); err != nil {
		return err
	}
	return atomicfile.Replace(h.getTableChoicesPath(o.Table), data)
}

// forgetReveals clears an explicit false, which holds for one import into one table.
func (c *ColumnChoice) forgetReveals() {
	if !isTrue(c.Skip) {
		c.Skip = nil
	}
	if !isTrue(c.Mask) {
		c.Mask = nil
	}
}

// includeRemembered returns c with the choices of table, which are nil if it has none. They override
// those that c has from another table, and yield to those of a client that has seen none.
func includeRemembered(c ImportOptions, table string, remembered *tableChoices) ImportOptions {
	own := c
	c = mergeOptions(c, ImportOptions{})
	isSwitch := c.BasedOn != "" && !strings.EqualFold(c.BasedOn, table)
	for i := 0; isSwitch && i < len(c.Columns); i++ {
		c.Columns[i].forgetReveals()
	}
	switch {
	case remembered == nil:
	case isSwitch:
		c.Mode = ""
		for i := range c.Columns {
			c.Columns[i].Key = false
		}
		c = mergeOptions(c, remembered.Options)
	case c.BasedOn == "":
		c = mergeOptions(remembered.Options, c)
	default: // Another import may have hidden a column since c was made.
		for _, stored := range remembered.Options.Columns {
			if choice := c.getChoice(stored.Field); stored.isHidden() {
				choice.Skip, choice.Mask = cmp.Or(choice.Skip, stored.Skip), cmp.Or(choice.Mask, stored.Mask)
				c.setChoice(choice)
			}
		}
	}
	c.Table, c.BasedOn, c.ReadOptions.Sheet, c.ReadOptions.Member = own.Table, table, own.ReadOptions.Sheet, own.ReadOptions.Member
	return c
}

// measureOverlap returns the share of the columns of either list that both have, from 0 to 1.
func measureOverlap(fields, others []string) float64 {
	masks := map[string]int{}
	for bit, list := range [][]string{fields, others} {
		for _, field := range list {
			masks[transform.NormalizeName(field)] |= 1 << bit
		}
	}
	sharedCount := 0
	for _, mask := range masks {
		sharedCount += mask / 3
	}
	return float64(sharedCount) / float64(max(len(masks), 1))
}
