package hub_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

const (
	firstWeek = "id,Name,Email,SSN,Joined,Fee\n1, Ann ,ANN@example.com,111-22-3333,01/02/2027,$5\n2,Bob,bob@example.com,222-33-4444,03/04/2027,$7\n"
	// secondWeek updates Bob, has Cy twice, and adds a column.
	secondWeek = "id,Name,Email,ssn,Joined,Fee,Team\n2,Bobby,BOB@example.com,222-33-4444,03/04/2027,$8,red\n" +
		"3,C,cy@example.com,333-44-5555,05/06/2027,$9,blue\n3,Cy,cy@example.com,333-44-5555,05/06/2027,$9,blue\n"
)

// startExportServer serves secondWeek over HTTPS behind two redirects, and holds its end back until release is closed.
func startExportServer(t *testing.T, release <-chan struct{}) (url, certificatePath string) {
	mux := http.NewServeMux()
	mux.Handle("/latest/export.csv", http.RedirectHandler("/v2/export", http.StatusMovedPermanently))
	mux.Handle("/v2/export", http.RedirectHandler("/blobs/7?signature=abc", http.StatusFound))
	mux.HandleFunc("/blobs/7", func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, secondWeek+strings.Repeat("\n", 200_000))
		w.(http.Flusher).Flush()
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	directory := t.TempDir()
	clitest.Write(t, directory, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return server.URL + "/latest/export.csv", filepath.Join(directory, "ca.pem")
}

func TestWeeklyImportAcrossARestart(t *testing.T) {
	t.Parallel()
	h, b := serve(t), openBrowser(t)
	b.do(chromedp.Navigate(h.url))
	b.see("h1", "Import a file")
	b.dropFile("wrong.csv", "a,b\n1,2\n")
	b.see("#start", "Import 1 row")
	b.dropFile("members.csv", firstWeek) // on the review screen
	b.see("[abbr=Joined] .notes", "whether the day or the month")
	b.inspect("notes")
	b.press("[abbr=Joined] .notes button", kb.Enter)
	b.see("#rows tbody", "2027-02-01")
	b.press("[abbr=Fee] .notes button", kb.Enter)
	b.press(`[aria-label="Skip SSN"]`, " ")
	b.press("[value=upsert]", " ")
	b.see("main .alert", "press Key")
	b.press(`[aria-label="Key: id"]`, " ")
	b.press(`[aria-label="More for Email"]`, kb.Enter)
	for _, box := range []string{"#mask", "#lowercase", "#trim"} {
		b.press(box, " ")
	}
	b.see("[abbr=Email] .facts", "masked")
	b.inspect("menu")
	b.press("#menu-done", kb.Enter)
	b.see("#start", "Import 2 rows")
	b.press("#start", kb.Enter)
	b.see("#outcome", "2 rows written to members")
	maskOfBob := h.query("SELECT email FROM members WHERE id = 2")
	equal(t, len(maskOfBob), 64)

	h.Stop(os.Interrupt)
	release := make(chan struct{})
	url, certificatePath := startExportServer(t, release)
	command := clitest.Command(h.dir, "serve", "--listen", "127.0.0.1:0", "--db", "hub.db", "--allow-network", "127.0.0.1")
	command.Env = append(command.Env, "SSL_CERT_FILE="+certificatePath)
	h = startHub(t, command)
	b.do(chromedp.Navigate(h.url))
	b.see("h1", "Import a file")
	b.press("#url", url+kb.Enter)
	b.see(".activity", "Fetched")
	b.inspect("fetching")
	close(release)
	b.see("#start", "Add 1 and update 2 rows")
	b.see(".advice", "The table members remembers")
	b.see(".advice", "New in the table: team")
	b.see(".advice", "1 row with the key of an earlier row")
	b.inspect("second-week")
	b.press("#start", kb.Enter)
	b.see("#outcome", "3 rows written to members")
	equal(t, h.query("SELECT group_concat(name) FROM pragma_table_info('members')"), "id,name,email,joined,fee,team")
	equal(t, h.query("SELECT id, name, joined || '', CAST(fee AS INTEGER), team FROM members ORDER BY id"), "1|Ann|2027-02-01|5|\n2|Bobby|2027-04-03|8|red\n3|Cy|2027-06-05|9|blue")
	equal(t, h.query("SELECT email FROM members WHERE id = 2"), maskOfBob)

	b.dropFile("members.csv", firstWeek)
	b.see("#forecast", "2 already loaded")
	b.press("[value=replace]", " ")
	b.see("#start", "Replace 3 rows with 2")
	b.inspect("replace")
	b.press("#start", kb.Enter)
	b.see("#outcome", "2 rows written to members")
	equal(t, h.query("SELECT name FROM members ORDER BY id"), "Ann\nBob")

	b.dropFile("feed.zip", zipFiles(t, "north.csv", "sku,qty\nA,1\n", "south.csv", "code,price,note\nB,2.5,x\n"))
	b.see(".parts", "→ south")
	b.press(".parts button:last-child", kb.Enter)
	b.see("#rows tbody", "2.5")
	b.press(`[aria-label="Skip note"]`, " ")
	b.press("#table", "prices"+kb.Tab)
	b.see(".parts", "→ prices")
	b.inspect("parts")
	b.eval("sessionStorage.clear()") // as in a new tab
	b.do(chromedp.Reload())
	b.see("td.skipped", "x")
	b.press("#start", kb.Enter)
	b.see("#outcome", "1 row written to prices")
	equal(t, h.query("SELECT * FROM prices"), "B|2.5")

	b.dropFile("wide.csv", generateWideFile(300, 61))
	b.see("[abbr=c299] .notes", "61 values")
	b.press(".advice button", kb.Enter) // which moves the focus to the column's fix
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("#problems", "61")
	b.eval(`document.getElementById("rows").scrollTo(0, 0)`)
	b.press("#problems", kb.Enter)
	b.see(".reason", "c299")
	equal(t, b.eval(`document.querySelectorAll(".reason").length`), "61")
	b.waitFor(`document.querySelector("#rows mark").getBoundingClientRect().right <= innerWidth`)

	b.do(chromedp.Navigate(h.url + "/#/jobs"))
	b.see(".jobs", "prices")
	h.load(h.upload("other.csv", "a,b\n"), "{}") // by another user
	b.see(".jobs a", "Nothing added")
	b.do(chromedp.Navigate(h.url + "/#/jobs/unknown"))
	b.see("main", "There is no such job")
	b.inspect("unknown-job")
}

// generateWideFile returns a table of integers whose last column has badCount words.
func generateWideFile(columnCount, badCount int) string {
	var text strings.Builder
	for i := range columnCount - 1 {
		fmt.Fprintf(&text, "c%d,", i)
	}
	fmt.Fprintf(&text, "c%d\n", columnCount-1)
	for i := range 20 * badCount {
		last := fmt.Sprint(i)
		if i%20 == 19 {
			last = "word"
		}
		fmt.Fprintf(&text, "%s%s\n", strings.Repeat("1,", columnCount-1), last)
	}
	return text.String()
}

func TestPageShowsRefusalsAndASilentDatabase(t *testing.T) {
	t.Parallel()
	db, b := servers.Postgres(t), openBrowser(t)
	db.Query(t, "CREATE TABLE stock (id int PRIMARY KEY, price numeric(6,2) CHECK (price > 0), name varchar(5) NOT NULL)")
	h := serve(t, "--db", db.FreezeAt(t, db.URL, "frozen"))
	b.do(chromedp.Navigate(h.url))
	b.see("h1", "Import a file")
	b.dropFile("stock.csv", "id,price,name\n1,2.5,Oak\n2,-1,Ash\n3,4,Walnut\n4,5,Elm\n5,6,Fir\n")
	b.see("#start", "Import 4 rows")
	b.see("#rows tbody", "2.50")
	b.see(".reason", "character varying(5)")
	b.press("#start", kb.Enter)
	b.see("#outcome", "3 rows written to stock. 2 set aside")
	b.see("#rejected", "breaks the table's rule “stock_price_check”")
	b.press(`[aria-label="price on line 3"][aria-invalid=true]`, "1")
	b.press(`[aria-label="name on line 4"][aria-invalid=true]`, "Teak")
	b.press("#load-fixed", kb.Enter)
	b.see("#outcome", "2 rows written to stock.")
	equal(t, strings.TrimSpace(db.Query(t, "SELECT string_agg(name || price, ' ' ORDER BY id) FROM stock")), "Oak2.50 Ash1.00 Teak4.00 Elm5.00 Fir6.00")

	b.dropFile("frozen.csv", "a,b\n1,2\n")
	b.see("main .alert", "The database does not answer")
	b.see("#rows tbody", "2")
	b.inspect("database-down")
	equal(t, strings.TrimSpace(db.Query(t, "SELECT count(*) FROM pg_tables WHERE tablename = 'frozen'")), "0")
}
