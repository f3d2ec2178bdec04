package xlsx

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"datastash/internal/base/diag"
	"datastash/internal/storage/charset"
)

// maxDescription bounds the parts that describe a workbook, which are held in memory.
const maxDescription = 64 << 20

// book is a workbook without its cells.
type book struct {
	// decimalComma writes numbers as the text cells are written.
	decimalComma bool
	parts        map[string]*zip.File // by path, in lower case
	sheets       []sheetEntry
	textsPath    string
	styles       []style
	epoch1904    bool
	// recalculates is set by programs that write formulas without working them out.
	recalculates bool
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	Link  string `xml:"id,attr"`
	path  string
}

func (s sheetEntry) hidden() bool { return s.State != "" && s.State != "visible" }

// link leads from one part of the archive to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func openBook(file *io.SectionReader) (*book, error) {
	magic := make([]byte, len(compoundMagic))
	if _, err := file.ReadAt(magic, 0); err != nil || !MayBe(string(magic)) {
		return nil, errors.New("it is not an .xlsx workbook, so it has no sheets")
	} else if string(magic) == compoundMagic {
		return nil, explainCompound(file)
	}
	archive, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, errors.New("it starts as a workbook or a zip archive, but is cut short or damaged; get a whole copy")
	}
	b := &book{parts: map[string]*zip.File{}}
	for _, part := range archive.File {
		b.parts[partName(part.Name)] = part
	}
	links, err := b.links("")
	if err != nil {
		return nil, err
	}
	switch main := target(links, "officeDocument"); {
	case b.parts["content.xml"] != nil && main == "":
		return nil, errors.New("it is an OpenDocument file (.ods); save it as .xlsx or CSV")
	case main == "":
		return nil, errors.New("it is a zip archive, not a workbook; unpack it first")
	case path.Ext(main) == ".bin":
		return nil, errors.New("it is a binary workbook (.xlsb); save it as .xlsx or CSV")
	default:
		return b, b.describe(main)
	}
}

// explainCompound tells an encrypted workbook from an old one by the name of
// the stream that holds it.
func explainCompound(file io.Reader) error {
	name, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte("EncryptedPackage"))
	// Names start at multiples of 128 bytes, so none lies across two reads.
	for block := make([]byte, bufferSize); ; {
		n, err := io.ReadFull(file, block)
		if bytes.Contains(block[:n], name) {
			return errors.New("the workbook is encrypted; open it and save a copy without the password")
		} else if err != nil {
			return errors.New("it is an old Excel workbook (.xls); save it as .xlsx or CSV")
		}
	}
}

func partName(name string) string {
	return strings.ToLower(path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:])
}

// links returns a part's links, with whole paths as their targets.
func (b *book) links(from string) ([]link, error) {
	var list struct {
		Links []link `xml:"Relationship"`
	}
	folder, name := path.Split(from)
	at := folder + "_rels/" + name + ".rels"
	if b.parts[at] == nil {
		return nil, nil
	}
	err := b.decode(at, &list)
	for i, l := range list.Links {
		if !strings.HasPrefix(l.Target, "/") {
			l.Target = folder + l.Target
		}
		list.Links[i].Target = partName(l.Target)
	}
	return list.Links, err
}

func target(links []link, kind string) string {
	if i := slices.IndexFunc(links, func(l link) bool { return path.Base(l.Type) == kind }); i >= 0 {
		return links[i].Target
	}
	return ""
}

func (b *book) describe(main string) error {
	var workbook struct {
		Properties struct {
			Epoch1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []sheetEntry `xml:"sheets>sheet"`
	}
	if err := b.decode(main, &workbook); err != nil {
		return err
	}
	if len(workbook.Sheets) == 0 {
		return errors.New("it is an Office document without sheets")
	}
	links, err := b.links(main)
	if err != nil {
		return err
	}
	b.sheets, b.epoch1904, b.recalculates = workbook.Sheets, workbook.Properties.Epoch1904, workbook.Calculation.OnLoad
	for i, s := range b.sheets {
		b.sheets[i].path = "its content" // for the message, if that is missing
		if at := slices.IndexFunc(links, func(l link) bool { return l.ID == s.Link }); at >= 0 {
			b.sheets[i].path = links[at].Target
		}
	}
	b.textsPath = target(links, "sharedStrings")
	if styles := target(links, "styles"); styles != "" {
		return b.loadStyles(styles)
	}
	return nil
}

// open gives a part's text to read.
func (b *book) open(name string, read func(io.Reader) error) error {
	part := b.parts[name]
	if part == nil {
		return damaged("%s is missing", name)
	}
	if part.Flags&1 != 0 {
		return errors.New("the archive is encrypted; save a copy without the password")
	}
	r, err := part.Open()
	if err != nil {
		return damaged("%s: %v", name, err)
	}
	defer r.Close()
	return read(transform.NewReader(r, charset.NewDecoder(nil)))
}

func (b *book) decode(name string, into any) error {
	return b.open(name, func(r io.Reader) error {
		decoder := xml.NewDecoder(io.LimitReader(r, maxDescription))
		decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
		if err := decoder.Decode(into); err != nil {
			return damaged("%s: %v", name, err)
		}
		return nil
	})
}

// scan streams a large part. One without a name is empty.
func (b *book) scan(ctx context.Context, name string, read func(*scanner) error) error {
	if name == "" {
		return nil
	}
	return b.open(name, func(r io.Reader) error { return read(&scanner{ctx: ctx, r: r}) })
}

// choose returns the sheets that a name or number may stand for.
func (b *book) choose(sheet string) ([]sheetEntry, error) {
	if sheet == "" {
		return slices.DeleteFunc(slices.Clone(b.sheets), sheetEntry.hidden), nil
	}
	var known []string
	for i, s := range b.sheets {
		if s.Name == sheet {
			return b.sheets[i : i+1], nil
		}
		known = append(known, s.Name)
	}
	i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(sheet)) })
	if n, err := strconv.Atoi(sheet); i < 0 && err == nil && n <= len(known) {
		i = n - 1
	}
	if i >= 0 {
		return b.sheets[i : i+1], nil
	}
	if near, ok := diag.Closest(sheet, known); ok {
		return nil, fmt.Errorf("there is no sheet %q; did you mean %q?", sheet, near)
	}
	return nil, fmt.Errorf("there is no sheet %q; the sheets are %s", sheet, b.names())
}

func (b *book) names() string {
	names := make([]string, len(b.sheets))
	for i, s := range b.sheets {
		if names[i] = strconv.Quote(s.Name); s.hidden() {
			names[i] += " (hidden)"
		}
	}
	return strings.Join(names, ", ")
}
