package import_test

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/internal/testutil/clitest"
)

// loadText imports text as a new file into the table t.
func (d database) loadText(expectedStatus int, expectedReport, text string, args ...string) {
	d.Helper()
	files, err := os.ReadDir(d.dir)
	d.must(err)
	name := fmt.Sprintf("source%d.csv", len(files))
	d.write(name, text)
	d.load(expectedStatus, expectedReport, append([]string{name, "--table", "t"}, args...)...)
}

func testDriftPolicies(d database) {
	d.loadText(0, "table t: new table", "id,amount\n1,10\n", "--on-drift", "fail")
	d.loadText(1, "--rename total=amount", "id,Total\n2,20\n", "--on-drift", "fail")
	d.loadText(1, `column "amount" is not in the source`, "id\n2\n", "--on-drift", "fail")
	d.loadText(0, "1 written", "id,Total\n2,20\n", "--on-drift", "fail", "--rename", "total=amount")
	d.loadText(0, `new column "note" is not loaded`, "id,note,amount\n3,x,30\n", "--on-drift", "ignore")
	d.loadText(0, `new column "note" (TEXT)`, "id,note,amount\n4,x,40\n")
	d.loadText(2, "add, ignore or fail", "id\n5\n", "--on-drift", "drop")
	runPipeline := func(policy string, expectedStatus int) {
		result := clitest.Run(d, d.dir, `{"id":5,"amount":50,"extra":1}`, "-e", fmt.Sprintf(
			`input { stdin { codec => json_lines } } output { sql { url => %q table => "t" fields => ["id", "amount", "extra"] on_drift => %s } }`, d.url, policy))
		if result.Status != expectedStatus || !strings.Contains(result.Stderr, `new column "extra"`) {
			d.Errorf("on_drift %s: status %d, expected %d:\n%s", policy, result.Status, expectedStatus, result.Stderr)
		}
	}
	runPipeline("fail", 1)
	runPipeline("ignore", 0)
	d.expect("SELECT concat_ws('|', id, amount, note) FROM t ORDER BY id", "1|10 2|20 3|30 4|40|x 5|50")
	d.loadText(0, "1 written", "id,amount,note\n6,60,y\n", "--on-drift", "fail")
}

func testKeptTypes(d database) {
	d.loadText(0, "1 written", "id,amount,ok\n1,10,true\n")
	d.loadText(1, "most rows do not fit", "id,amount,extra\n2,$5 due,x\n3,pending,x\n4,4,x\n")
	d.loadText(1, "most rows do not fit", "id,ok\n2,perhaps\n3,unknown\n")
	d.loadText(3, `column "amount" changes from`, "id,amount,ok\n2,2.5,no\n3,pending,yes\n", "--on-drift", "fail")
	d.expect("SELECT id FROM t WHERE amount IN (10, 2.5) ORDER BY id", "1 2")
	d.query("DELETE FROM t")
	d.loadText(3, "1 set aside", "id,amount,ok\n4,4.5,no\n5,pending,yes\n")
}

func testUntypedColumns(d database) {
	d.loadText(0, "0 written", "id,amount,zip\n")
	d.loadText(0, `column "id" changes from TEXT`, "id,amount,zip\n1,,01234\n")
	d.loadText(0, `column "amount" changes from TEXT`, "id,amount,zip\n2,9,12345\n3,10,23456\n")
	d.expect("SELECT concat_ws('|', max(amount), min(zip)) FROM t", "10|01234")
}

func testPlannedChanges(d database) {
	address, err := sqldb.ParseAddress(d.url)
	d.must(err)
	db := sqldb.Open(address, nil)
	defer db.Close()
	for i, test := range []struct {
		columns  []schema.Column
		expected string
	}{
		{[]schema.Column{{Name: "a", Kind: schema.Integer}, {Name: "b", Kind: schema.Text}}, "[create_table]"},
		{[]schema.Column{{Name: "a", Kind: schema.Decimal, Scale: 1}, {Name: "c", Kind: schema.Date}}, "[retype_column add_column missing_column]"},
	} {
		table := db.Table(sqldb.Spec{Name: "t", Columns: test.columns})
		planned, err := table.PlanChanges(d.Context())
		d.must(err)
		if files, _ := os.ReadDir(d.dir); i == 0 && len(files) > 0 {
			d.Errorf("PlanChanges created %v", files)
		} else if i == 0 && d.server != nil {
			d.expect("SELECT count(*) FROM information_schema.tables WHERE table_schema IN ('public', '"+d.url[strings.LastIndex(d.url, "/")+1:]+"')", "0")
		}
		var kinds []sqldb.ChangeKind
		for _, change := range planned {
			kinds = append(kinds, change.Kind)
		}
		d.must(table.Prepare(d.Context()))
		if applied := table.ListChanges(); fmt.Sprint(kinds) != test.expected || !slices.Equal(planned, applied) {
			d.Errorf("planned %v, applied %v, expected %s", planned, applied, test.expected)
		}
	}
}
