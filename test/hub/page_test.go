package hub_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"datastash/internal/testutil/clitest"
)

// orders has a title, 1,200 rows, one with a stray comma and two with a word for a number.
func orders() string {
	customers := []string{"Alder & Finch", "Café Lumière", "Northwind Mills", `"Okafor, Bello & Co"`, "Harbour Books", "Søndergaard ApS", "Pine Street Deli"}
	products := []string{"Oak table", "Linen armchair", "Walnut shelf", "Desk lamp", "Wool rug"}
	var text strings.Builder
	text.WriteString("Orders for the first quarter\n\nOrder ID,Customer,Product,Qty,Unit Price,Ordered,Card\n")
	for i := range 1200 {
		customer, quantity, card := customers[i*3%7], fmt.Sprint(1+i*7%12), fmt.Sprintf("%04d", i*731%10000)
		switch {
		case i == 2:
			customer = "Juniper, Inc."
		case i == 5 || i == 700:
			quantity = "two"
		case i%9 == 4:
			card = ""
		}
		fmt.Fprintf(&text, "%d,%s,%s,%s,%d.%02d,2025-%02d-%02d,%s\n", 10001+i, customer, products[i*2%5], quantity, 19+i*137%880, i*35%100, 1+i/400, 1+i%400/15, card)
	}
	return text.String()
}

func TestPageFromUploadToRows(t *testing.T) {
	t.Parallel()
	h, b := serve(t, "--token", "open-sesame"), openBrowser(t)
	clitest.Write(t, h.dir, "Orders Q1.csv", orders())

	h.want(303, "", "GET /signin", "")
	b.do(chromedp.Navigate(h.url + "/#/jobs"))
	b.press("[name=token]", "wrong"+kb.Enter)
	b.see("[role=alert]", "not this server's token")
	b.inspect("signin")
	b.press("[name=token]", "open-sesame"+kb.Enter)
	b.see("h1", "Imports") // the link survives the sign-in
	b.press("#nav-new", kb.Enter)
	b.see("h1", "Import a file")
	b.see(".jobs", "Nothing has been imported")
	b.inspect("home")

	b.press("#url", h.url+"/orders.csv"+kb.Enter)
	b.see(".alert", "not a public address")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{filepath.Join(h.dir, "Orders Q1.csv")}))
	b.see("#start", "Import 1,199 rows")
	b.see(".problem", "Juniper, Inc.")
	b.see(".problem mark", ",")
	b.see("#rows thead", "10001 to 11200")
	b.see("#rows thead", "133 nulls")
	b.see("[abbr=Qty] .notes", `stays text for the sake of 2 values ("two" on line 9)`)
	equal(t, b.eval(`document.querySelectorAll(".notes button").length`), "1") // none for the cards, which would lose their zeros
	b.inspect("review-first")

	b.press(".notes button", kb.Enter)
	b.see("#start", "Import 1,197 rows")
	b.press(`[aria-label="Key: Order ID"]`, " ")
	b.press(`[aria-label="Name of Unit Price"]`, "Qty") // whose error would move the grid during the click
	b.clickSlowly(`[aria-label="Skip Card"]`)
	b.see("main .alert", `Two columns would be called "qty"`)
	equal(t, b.eval(`document.querySelector('[aria-label="Name of Qty"]').value`), "qty")
	b.press(`[aria-label="Name of Unit Price"]`, "Price (EUR)"+kb.Tab)
	b.see("td.skipped", "0000")
	b.eval("document.activeElement.blur(), document.getElementById('rows').scrollTo(0, 0)")
	b.inspect("review")

	b.press("#problems", kb.Enter)
	b.see("#rows tbody", "10701")
	b.press("[aria-controls=options]", kb.Enter)
	b.press("[aria-controls=command]", kb.Enter)
	b.see("#command", "--drop Card")
	b.inspect("review-options")
	b.press("#header", "None")
	b.see(".advice", "The file lacks Card")
	b.press("#header", kb.Home)
	b.see("#command", "--drop Card")
	b.press(`[aria-label="Name of Product"]`, "item")
	b.clickSlowly("#command .copy")
	b.waitFor(`getSelection().toString().includes("--rename Product=item")`)
	rejects := func() string {
		return h.want(200, "\r\n9,Qty,", "GET /"+b.eval(`document.getElementById("rejects").getAttribute("href")`), "", "Authorization", "Bearer open-sesame").body
	}
	equal(t, strings.Count(rejects(), "\n"), 4)
	equal(t, h.query("SELECT count(*) FROM sqlite_schema WHERE name LIKE 'orders%'"), "0")

	b.do(chromedp.Reload()) // which keeps the choices
	b.see("#start", "Import 1,197 rows")
	b.press("#table", "orders"+kb.Enter)
	b.see("#outcome", "1,197 rows written to orders")
	b.see("#latest", "11200")
	b.see("#rejected", "two")
	b.inspect("job")
	equal(t, strings.Count(rejects(), "\n"), 4)
	equal(t, h.query("SELECT group_concat(name || ' ' || pk) FROM pragma_table_info('orders')"), "order_id 1,customer 0,item 0,qty 0,price_eur 0,ordered 0")
	equal(t, h.query("SELECT count(*), typeof(qty) FROM orders"), "1197|integer")
	equal(t, h.query("SELECT * FROM orders WHERE order_id = 10002"), "10002|Okafor, Bello & Co|Walnut shelf|8|156.35|2025-01-01")

	b.press(`[aria-label="Join cells 2 and 3 on line 6"]`, kb.Enter)
	b.press(`[aria-label="Qty on line 9"]`, "2")
	b.press(`[aria-label="Qty on line 704"]`, "2x")
	b.see("#rejected", `"2x"`)
	b.see("#load-fixed", "Load 2 fixed rows")
	b.inspect("job-fixing")
	b.press("#load-fixed", kb.Enter)
	b.see("#outcome", "2 rows written to orders. 1 set aside")
	b.see("#rejected", `"2x"`)
	b.press(`[aria-label="Qty on line 704"]`, "3")
	b.press("#load-fixed", kb.Enter) // which waits for the check
	b.see("#outcome", "1 row written to orders.")
	equal(t, h.query("SELECT count(*) FROM orders"), "1200")
	equal(t, h.query("SELECT customer, qty FROM orders WHERE order_id IN (10003, 10006, 10701) ORDER BY order_id"), "Juniper, Inc.|3\nCafé Lumière|2\nAlder & Finch|3")

	b.press("#nav-jobs", kb.Enter)
	b.see(".jobs", "1,197 rows, 3 set aside")
	b.inspect("jobs")
	b.press("#signout button", kb.Enter)
	b.see("form", "Token")
}

func TestPageKeepsTextAsTextAndOtherSitesOut(t *testing.T) {
	t.Parallel()
	h, b := serve(t), openBrowser(t)
	const markup = "<img src=x onerror=alert(1)>"
	b.do(chromedp.Navigate(h.url))
	b.see("h1", "Import a file")
	b.dropFile("<b>x.csv", "id,"+markup+"\n1,"+markup+"\n2,b\n3,"+markup+",x\n4,Caf\xe9\n")
	b.see("h1", "<b>x.csv")
	b.see("#rows tbody", markup)
	b.see("#start", "Import 2 rows")
	b.press(".advice button", kb.Enter) // reads it as Windows-1252
	b.see("#rows tbody", "Café")
	equal(t, b.eval(`document.querySelectorAll("main img, h1 b").length`), "0")
	b.press("#start", kb.Enter)
	b.see("#latest", markup)
	b.see("#rejected", "Extra")
	equal(t, b.eval(`document.querySelectorAll("main img, h1 b").length`), "0")

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method=post enctype=text/plain action="%s/events/planted"><input name='{"a":"' value='"}'><button>Go</button></form>`, h.url)
	}))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL))
	b.press("button", kb.Enter)
	b.see("body", "other sites are refused")
	equal(t, h.query("SELECT count(*) FROM sqlite_schema WHERE name = 'planted'"), "0")
}
