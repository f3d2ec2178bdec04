package examples_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func checkout(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../examples")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestPages(t *testing.T) {
	for _, page := range []string{"../README.md", "csv.md", "files.md", "guarantees.md", "running.md"} {
		t.Run(page, func(t *testing.T) { clitest.Manual(t, checkout(t), page) })
	}
}

func TestFileExamples(t *testing.T) {
	dir := checkout(t)
	for _, name := range []string{"csv-to-csv", "many-to-many"} {
		if r := clitest.Run(t, dir, "", "--once", "-f", "examples/"+name+".conf"); r.Status != 0 {
			t.Fatalf("%+v", r)
		}
	}
	for name, want := range map[string]string{
		"sales.csv": "sku,name,category,price,brand\nsk1001,steel kettle,home,39.90,brewline\nsk1002,garden hose 20 m,garden,24.50,greenway\n" +
			"sk1003,\"desk lamp \"\"luna\"\"\",home,18.00,lumière\n",
		"prices.csv":  "SK1001,39.90\nSK1002,24.50\nSK1003,18.00\n",
		"returns.csv": "SK1001,2027-01-04,Arrived broken\nSK1003,2027-01-05,Wrong colour\n",
	} {
		if got := clitest.Read(t, dir, "out/"+name); got != want {
			t.Errorf("%s holds\n%s", name, got)
		}
	}
}

func TestAPIExamples(t *testing.T) {
	for _, name := range []string{"csv-to-api", "csv-to-api-noheader"} {
		var mu sync.Mutex
		var bodies []string
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			bodies = append(bodies, strings.TrimSpace(string(body)))
		}))
		t.Setenv("API_URL", server.URL)
		r := clitest.Run(t, checkout(t), "", "--once", "-f", "examples/"+name+".conf")
		server.Close()
		const first = `{"Sku":"SK#1001","Name":" Steel Kettle ","SearchKeywords":"kettle, tea","Main":"Home","Price":39.9,"ID":1,"Brands":"Brewline"}`
		if r.Status != 0 || len(bodies) != 3 || !slices.Contains(bodies, first) {
			t.Errorf("%s posted %q: %+v", name, bodies, r)
		}
	}
}
