package main

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// A dataset is an input that is the same each time it is made.
type dataset struct {
	path   string // a * in it stands for many files of 25 rows
	share  int    // it has one row for this many of -rows
	header string
	row    func(r dice, i int) string
}

const salesHeader = "Sku,Name,SearchKeywords,Main,Price,ID,Brands\n"

var (
	words    = strings.Fields("Steel Cotton Wireless Compact Deluxe Organic Vintage Smart Outdoor Kids Premium Travel Kettle Jacket Lamp Speaker Backpack Notebook Blender Charger Sneaker Pillow Drill Mug")
	foreign  = strings.Fields("Чайник Куртка Лампа Подушка Καφές Τσάντα 水壶 背包 笔记本 充電器 ランプ まくら 가방 مصباح")
	sections = strings.Fields("Home Electronics Apparel Garden Toys Office Sports")

	sales   = dataset{"sales.csv", 1, salesHeader, func(r dice, i int) string { return csvRow(r.sale(i, words), false) }}
	sample  = sales.as("sample.csv", 4)
	gzipped = sales.as("sales.csv.gz", 4)
	utf16   = sales.as("sales.utf16.csv", 4)
	small   = sales.as("small/*.csv", 8)
	quoted  = dataset{"quoted.csv", 4, salesHeader, func(r dice, i int) string { return csvRow(r.sale(i, words), true) }}
	unlatin = dataset{"foreign.csv", 4, salesHeader, func(r dice, i int) string { return csvRow(r.sale(i, foreign), false) }}
	narrow  = dataset{"narrow.csv", 1, "ID,Price\n", func(r dice, i int) string { return fmt.Sprintf("%d,%s\n", i+1, r.price()) }}
	wide    = dataset{"wide.csv", 100, each(500, ",", func(c int) string { return fmt.Sprint("c", c) }) + "\n", func(r dice, _ int) string {
		return each(250, ",", func(int) string { return fmt.Sprint(r.pick(words...), ",", r.IntN(1000)) }) + "\n"
	}}
	long = dataset{"long.csv", 50, "ID,Name,Review\n", func(r dice, i int) string {
		review := each(10+r.IntN(20), "\n", func(int) string { return r.phrase(words, " ", 10) + r.pick(".", ",", ` "good"`) })
		return csvRow([]string{fmt.Sprint(i + 1), r.pick(words...), review}, false)
	}}
	damaged = dataset{"damaged.csv", 4, salesHeader, func(r dice, i int) string {
		cells := r.sale(i, words)
		if i%10 == 9 {
			cells[1] = r.pick(words...) + "\xff"
		}
		return csvRow(cells, false)
	}}
	nested = dataset{"nested.jsonl", 8, "", func(r dice, i int) string {
		items := each(1+r.IntN(4), ",", func(int) string {
			return fmt.Sprintf(`{"sku":"SK-%07d","count":%d,"price":%d.25}`, r.IntN(1e7), 1+r.IntN(9), r.IntN(500))
		})
		return fmt.Sprintf(`{"id":%d,"customer":{"name":%q,"address":{"city":%q,"floor":%d}},"paid":%t,"items":[%s]}`+"\n",
			i+1, r.phrase(words, " ", 2), r.pick(words...), r.IntN(30), i%3 > 0, items)
	}}
	access = dataset{"access.log", 4, "", func(r dice, i int) string {
		return fmt.Sprintf(`192.0.2.%d - - [%s] "%s /%s?id=%d HTTP/1.1" %s %d "https://shop.example/%s" "%s"`+"\n", r.IntN(256),
			moment(i/20).Format("02/Jan/2006:15:04:05 -0700"), r.pick("GET", "GET", "POST"), r.phrase(words, "/", 1+r.IntN(4)), r.IntN(1e6),
			r.pick("200", "200", "200", "304", "404", "500"), r.IntN(90000), r.pick(words...), r.agent())
	}}
	visits = dataset{"visits.csv", 4, "ip,at,priority,query,agent\n", func(r dice, i int) string {
		query := fmt.Sprintf("q=%s&page=%d&in=%s", r.phrase(words, "%20", 3), r.IntN(50), r.pick(sections...))
		return csvRow([]string{fmt.Sprint("192.0.2.", r.IntN(256)), moment(i).Format("02/01/2006 15:04:05"), fmt.Sprint(r.IntN(192)), query, r.agent()}, false)
	}}
	orders = dataset{"orders.xml", 8, "", func(r dice, i int) string {
		return fmt.Sprintf(`<order id="%d"><customer>%s</customer><item sku="SK-%07d"><count>%d</count><price>%s</price></item></order>`+"\n",
			i+1, r.phrase(words, " ", 2), r.IntN(1e7), 1+r.IntN(9), r.price())
	}}
	traces = dataset{"traces.log", 8, "", func(r dice, i int) string {
		return moment(i).Format(time.RFC3339) + " ERROR " + r.phrase(words, " ", 5) + "\n" +
			each(3, "", func(int) string {
				return fmt.Sprintf("  at shop.%s(Shop.java:%d)\n", r.phrase(words, ".", 2), r.IntN(900))
			})
	}}
)

func (d dataset) as(path string, share int) dataset { return dataset{path, share, d.header, d.row} }

// make writes the dataset into dir, unless it is there.
func (d dataset) make(dir string, rows int) {
	path := filepath.Join(dir, d.path)
	if found, _ := filepath.Glob(path); found != nil {
		return
	}
	must(os.MkdirAll(filepath.Dir(path), 0o777))
	r, perFile := dice{rand.New(rand.NewPCG(1, 1))}, rows
	if strings.Contains(d.path, "*") {
		perFile = 25
	}
	for first := 0; first < rows; first += perFile {
		file, err := os.Create(strings.Replace(path, "*", fmt.Sprintf("%07d", first), 1))
		must(err)
		var encoded io.Writer = file
		if strings.HasSuffix(path, ".gz") {
			encoded = gzip.NewWriter(file)
		} else if strings.Contains(d.path, "utf16") {
			encoded = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Writer(file)
		}
		out := bufio.NewWriter(encoded)
		out.WriteString(d.header)
		for i := first; i < min(rows, first+perFile); i++ {
			out.WriteString(d.row(r, i))
		}
		must(out.Flush())
		must(encoded.(io.Closer).Close())
		file.Close()
	}
}

type dice struct{ *rand.Rand }

func (r dice) pick(from ...string) string { return from[r.IntN(len(from))] }

func (r dice) price() string { return fmt.Sprintf("%d.%02d", r.IntN(500), r.IntN(100)) }

func (r dice) phrase(from []string, between string, n int) string {
	return each(n, between, func(int) string { return r.pick(from...) })
}

// agent returns one of about a thousand User-Agent headers.
func (r dice) agent() string {
	return fmt.Sprintf(r.pick(
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.%d Safari/537.36",
		"Mozilla/5.0 (iPhone; CPU iPhone OS %d_%d like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
		"curl/%d.%d.0"), 10+r.IntN(40), r.IntN(8))
}

// sale is a row of a product export, with some padding, accents, commas and quotes.
func (r dice) sale(i int, words []string) []string {
	name := r.phrase(words, " ", 3)
	switch roll := r.IntN(100); {
	case roll < 5:
		name += " " + r.pick("Café", "Über", "Piñata", "Crème", "Smörgås", "Façade")
	case roll < 7:
		name += fmt.Sprintf(` %d"`, 7+r.IntN(59))
	case roll < 27:
		name = " " + name + "  "
	}
	return []string{fmt.Sprintf("SK%c%07d", "--------#?="[r.IntN(11)], r.IntN(1e7)), name, r.phrase(words, r.pick(" ", " ", ", "), 2+r.IntN(5)),
		r.pick(sections...), r.price(), fmt.Sprint(i + 1), r.phrase(words, "", 2) + " Ltd"}
}

func moment(second int) time.Time { return time.Date(2026, 3, 1, 0, 0, second, 0, time.UTC) }

func csvRow(cells []string, quoteAll bool) string {
	return each(len(cells), ",", func(c int) string {
		if quoteAll || strings.ContainsAny(cells[c], ",\"\n") {
			return `"` + strings.ReplaceAll(cells[c], `"`, `""`) + `"`
		}
		return cells[c]
	}) + "\n"
}

func each(n int, between string, part func(int) string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = part(i)
	}
	return strings.Join(parts, between)
}
