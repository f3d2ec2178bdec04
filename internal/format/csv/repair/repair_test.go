package repair

import (
	"fmt"
	"strings"
	"testing"

	"datastash/internal/format/csv"
)

func newTestRepairer() *Repairer {
	var rows [][]string
	for i := range 30 {
		name := []string{"Ann Lee", "Acme, Inc.", "Bo", "Cy Young"}[i%4]
		rows = append(rows, []string{fmt.Sprint(100 + i), name, fmt.Sprintf("2024-01-%02d", i+1), fmt.Sprintf("%d.50", i*7), fmt.Sprint(i * 4)})
	}
	return New(csv.Standard, 5, rows)
}

func TestRow(t *testing.T) {
	for record, want := range map[string]string{
		`131,,Bo,2024-02-01,7.25,12`:          "131|Bo|2024-02-01|7.25|12",
		`131,Initech, Inc.,2024-02-01,7.25,1`: "131|Initech, Inc.|2024-02-01|7.25|1",
		`131,Bo,2024-02-017.25,12`:            "131|Bo|2024-02-01|7.25|12",
		`131,Bo,2024-02-01,7.2512`:            "131|Bo|2024-02-01|7.25|12",
		`131,"Bo,2024-02-01,7.25,12`:          `131|"Bo|2024-02-01|7.25|12`,
		`131,"Acme, Inc.,2024-02-01,7.25,12`:  "131|Acme, Inc.|2024-02-01|7.25|12",
		`131,"Al "Bo" Cy",2024-02-01,7.25,12`: `131|Al "Bo" Cy|2024-02-01|7.25|12`,
		`131 Ann Lee 2024-02-01 7.25 12`:      "131|Ann Lee|2024-02-01|7.25|12",
		`131;Bo;2024-02-01;7.25;12`:           "131|Bo|2024-02-01|7.25|12",
		`131,Bo`:                              ErrNoCandidate.Error(),
		`131,Bo,2024-02-01,7.25,12,13`:        ErrNoCandidate.Error(),
	} {
		if got := outcome(newTestRepairer().Row(record)); got != want {
			t.Errorf("%s: got %s, want %s", record, got, want)
		}
	}
}

func TestHeader(t *testing.T) {
	for record, want := range map[string]string{
		`id,,name,day,price,n`:     "id|name|day|price|n",
		`id,"name""day",price,n`:   "id|name|day|price|n",
		`id name day price n`:      "id|name|day|price|n",
		`id,nameday,price,n`:       ErrAmbiguous.Error(),
		`id,name,day,price,n,more`: ErrAmbiguous.Error(),
	} {
		if got := outcome(newTestRepairer().Header(record)); got != want {
			t.Errorf("%s: got %s, want %s", record, got, want)
		}
	}
}

func outcome(r Result, err error) string {
	if err != nil {
		return err.Error()
	}
	return strings.Join(r.Cells, "|")
}

func FuzzRow(f *testing.F) {
	f.Add(`131,"Bo,2024-02-01,,7.25 12`)
	r := newTestRepairer()
	f.Fuzz(func(t *testing.T, record string) {
		if repaired, err := r.Row(record); err == nil && len(repaired.Cells) != 5 {
			t.Fatalf("got %q", repaired.Cells)
		}
	})
}
