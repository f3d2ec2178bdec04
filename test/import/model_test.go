package import_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"datastash/internal/testutil/clitest"
)

// modelRow is a row of the feed. The table's CHECK refuses it if isRefused is set.
type modelRow struct {
	id                     int
	isMalformed, isRefused bool
}

func (r modelRow) isValid() bool { return !r.isMalformed && !r.isRefused }

// feedModel is a file and a table in memory. Each row has an id of its own.
type feedModel struct {
	database
	random *rand.Rand
	name   string
	rows   []modelRow
	lastID int
	loaded map[int]bool
}

// followModel runs random sequences of operations on a feed, and compares the table with the model after each.
func followModel(d database) {
	clitest.SkipIfShort(d, "it kills processes repeatedly")
	for seed := range uint64(2) {
		m := &feedModel{database: d, random: rand.New(rand.NewPCG(seed, 17)), name: fmt.Sprint("feed", seed), loaded: map[int]bool{}}
		d.query("CREATE TABLE " + m.name + " (id INTEGER, n INTEGER CHECK (n < 100), note TEXT)")
		m.appendRows()
		operations := []func(){m.run, m.run, m.run, m.kill, m.kill, m.fixRows, m.fixRows, m.appendRows, m.editLoadedRow, m.startNewDay, m.truncate}
		for range 24 {
			operations[m.random.IntN(len(operations))]()
		}
		m.run()
	}
}

func (m *feedModel) appendRows() {
	for range 200 + m.random.IntN(1500) {
		m.lastID++
		m.rows = append(m.rows, modelRow{m.lastID, m.random.IntN(200) == 0, m.random.IntN(300) == 0})
	}
}

func (m *feedModel) startNewDay() {
	m.rows = nil
	m.appendRows()
}

// fixRows corrects or deletes some of the invalid rows.
func (m *feedModel) fixRows() {
	m.rows = slices.DeleteFunc(m.rows, func(r modelRow) bool { return !r.isValid() && m.random.IntN(4) == 0 })
	for i := range m.rows {
		if m.random.IntN(2) == 0 {
			m.rows[i] = modelRow{id: m.rows[i].id}
		}
	}
}

// editLoadedRow expects the import to stop, and then replaces the table.
func (m *feedModel) editLoadedRow() {
	m.run()
	index := m.random.IntN(len(m.rows))
	if !m.rows[index].isValid() {
		return
	}
	m.lastID++
	m.rows[index].id = m.lastID
	m.load(1, "still shares rows", m.save())
	m.compare()
	clear(m.loaded)
	m.runWith("--mode", "replace")
}

func (m *feedModel) truncate() {
	m.query("DELETE FROM " + m.name)
	clear(m.loaded)
}

// save writes the file with rows long enough for several commits, and returns its name.
func (m *feedModel) save() string {
	var b strings.Builder
	b.WriteString("id,n,note\n")
	for _, r := range m.rows {
		fmt.Fprintf(&b, "%d,%d,%s%s\n", r.id, map[bool]int{true: 100}[r.isRefused], strings.Repeat("x", 900), map[bool]string{true: ",extra"}[r.isMalformed])
	}
	m.write(m.name+".csv", b.String())
	return m.name + ".csv"
}

func (m *feedModel) run() { m.runWith() }

func (m *feedModel) runWith(flags ...string) {
	r := clitest.Run(m, m.dir, "", append([]string{"import", m.save(), "--to", m.url}, flags...)...)
	hasInvalidRows := slices.ContainsFunc(m.rows, func(r modelRow) bool { return !r.isValid() })
	// A resumed run does not report again the rows that were rejected before the kill.
	isResumed := strings.Contains(r.Stderr, "before the interruption")
	if expected := map[bool]int{true: 3}[hasInvalidRows]; r.Status != expected && (r.Status != 0 || !isResumed) {
		m.Fatalf("got status %d, expected %d:\n%s", r.Status, expected, r.Stderr)
	}
	for _, row := range m.rows {
		if row.isValid() {
			m.loaded[row.id] = true
		}
	}
	m.compare()
}

// kill stops an import at a random time. The model takes over whichever valid rows it has loaded.
func (m *feedModel) kill() {
	p := clitest.Start(m, m.dir, "import", m.save(), "--to", m.url)
	clitest.Await(m, "the first pass", func() bool { return strings.Contains(p.Stderr.String(), "table: ") })
	time.Sleep(time.Duration(m.random.IntN(40)) * time.Millisecond)
	p.Stop(os.Kill)
	clitest.Await(m, "the end of its session", func() bool { return m.countOtherSessions() == "0" })
	ids := m.listIDs()
	for _, row := range m.rows {
		if _, isFound := slices.BinarySearch(ids, row.id); isFound && row.isValid() {
			m.loaded[row.id] = true
		}
	}
	m.compare()
}

func (m *feedModel) countOtherSessions() string {
	switch {
	case m.server == nil:
		return "0"
	case strings.HasPrefix(m.url, "postgres"):
		return m.query("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'datastash'")
	}
	return m.query("SELECT count(*) FROM information_schema.processlist WHERE db = database() AND id <> connection_id()")
}

func (m *feedModel) listIDs() (ids []int) {
	for text := range strings.FieldsSeq(m.query("SELECT id FROM " + m.name + " ORDER BY id")) {
		var id int
		fmt.Sscan(text, &id)
		ids = append(ids, id)
	}
	return ids
}

func (m *feedModel) compare() {
	m.Helper()
	if ids, expected := m.listIDs(), slices.Sorted(maps.Keys(m.loaded)); !slices.Equal(ids, expected) {
		m.Fatalf("the table has %d rows, %d of them distinct, expected %d", len(ids), len(slices.Compact(ids)), len(expected))
	}
}
