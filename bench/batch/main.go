// Command batch times `datastash batch` on orders of 20 items each, joined to
// 200 products and summed by category, in JSON and in XML. DuckDB, if it is on the PATH, does the JSON job too. Each result is checked.
//
//	go run ./bench/batch [-orders 2000] ./datastash
package main

import (
	"embed"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed json.yml xml.yml
var configs embed.FS

const items, products, categories = 20, 200, 10

// format holds the patterns that write one kind of document.
type format struct{ name, order, item, product, catalog, between string }

var formats = []format{
	{"json", `{"id": %d, "customer": {"name": "Customer %d"}, "placed": "2024-03-%02dT10:00:00Z", "items": [%s]}`,
		`{"sku": "P%03d", "quantity": %d, "price": %.2f}`, `{"sku": "P%03d", "category": "c%d"}`, `{"products": [%s]}`, ",\n"},
	{"xml", `<order id="%d"><customer><name>Customer %d</name></customer><placed>2024-03-%02dT10:00:00Z</placed><items>%s</items></order>`,
		`<item sku="P%03d"><quantity>%d</quantity><price>%.2f</price></item>`, `<product sku="P%03d"><category>c%d</category></product>`, `<products>%s</products>`, "\n"},
}

func main() {
	orders := flag.Int("orders", 2000, "how many documents")
	runs := flag.Int("runs", 5, "how many runs to take the best of")
	keep := flag.String("keep", "", "make the files in this folder, and leave them")
	if flag.Parse(); flag.NArg() != 1 || *runs < 1 {
		log.Fatal("usage: go run ./bench/batch [flags] PATH-TO-DATASTASH")
	}
	program, err := filepath.Abs(flag.Arg(0))
	must(err)
	dir := *keep
	if dir == "" {
		dir, err = os.MkdirTemp("", "batch")
		must(err)
		defer os.RemoveAll(dir)
	}
	for _, f := range formats {
		want := f.generate(dir, *orders)
		_, peerErr := exec.LookPath("duckdb")
		var walls, cpus, peerWalls []time.Duration
		for range *runs {
			wall, cpu := run(dir, want, program, "batch", "-c", f.name+".yml", "-n", "1", "-l", "30")
			walls, cpus = append(walls, wall), append(cpus, cpu)
			if f.name == "json" && peerErr == nil {
				wall, _ = run(dir, want, "duckdb", "-c", peerQuery)
				peerWalls = append(peerWalls, wall)
			}
		}
		fmt.Printf("%-4s %d orders: %.3f s, %.3f s of CPU", f.name, *orders, slices.Min(walls).Seconds(), slices.Min(cpus).Seconds())
		if peerWalls != nil {
			fmt.Printf("; %.2f times as fast as DuckDB", slices.Min(peerWalls).Seconds()/slices.Min(walls).Seconds())
		}
		fmt.Println()
	}
}

const peerQuery = `COPY (
	SELECT category, count(*) AS lines, round(100 * sum(quantity * price))::BIGINT AS cents
	FROM (SELECT unnest(items, recursive := true) FROM 'orders/*.json')
	JOIN (SELECT unnest(products, recursive := true) FROM 'products.json') USING (sku)
	GROUP BY category ORDER BY category
) TO 'totals.csv' (NEW_LINE '\r\n')`

// generate writes the job and its documents, and returns the right result.
func (f format) generate(dir string, orders int) string {
	write := func(name, text string) { must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666)) }
	must(os.MkdirAll(filepath.Join(dir, "orders"), 0o777))
	config, err := configs.ReadFile(f.name + ".yml")
	must(err)
	write(f.name+".yml", string(config))
	var parts []string
	for sku := range products {
		parts = append(parts, fmt.Sprintf(f.product, sku, sku%categories))
	}
	write("products."+f.name, fmt.Sprintf(f.catalog, strings.Join(parts, f.between)))
	var lines, cents [categories]int
	random := rand.New(rand.NewPCG(1, 2))
	for id := range orders {
		parts = parts[:0]
		for range items {
			sku, quantity, price := random.IntN(products), 1+random.IntN(9), 1+random.IntN(9999)
			parts = append(parts, fmt.Sprintf(f.item, sku, quantity, float64(price)/100))
			lines[sku%categories]++
			cents[sku%categories] += quantity * price
		}
		write(fmt.Sprintf("orders/%07d.%s", id, f.name), fmt.Sprintf(f.order, id, id%500, 1+id%28, strings.Join(parts, f.between)))
	}
	want := "category,lines,cents\r\n"
	for c := range categories {
		want += fmt.Sprintf("c%d,%d,%d\r\n", c, lines[c], cents[c])
	}
	return want
}

func run(dir, want string, command ...string) (wall, cpu time.Duration) {
	result := filepath.Join(dir, "totals.csv")
	must(os.RemoveAll(result))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	start := time.Now()
	must(cmd.Run())
	wall = time.Since(start)
	if got, err := os.ReadFile(result); string(got) != want {
		log.Fatalf("%s gave %q (%v), not %q", command[0], got, err, want)
	}
	return wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
