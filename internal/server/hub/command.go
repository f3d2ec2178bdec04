package hub

import (
	"slices"
	"strconv"
	"strings"

	"datastash/internal/command/importer/destination"
	"datastash/internal/command/importer/transform"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
)

// formatCommand returns the line for a POSIX shell that does what the job of s does.
// A server's address is left to $DATASTASH_DB, because it may hold a password.
func (h *Hub) formatCommand(s *setup) string {
	r, d, transforms := s.choices.ReadOptions, &s.job.Destination, &s.job.Transforms
	source, to := s.upload.Origin, `"$DATASTASH_DB"`
	if strings.HasPrefix(source, "-") {
		source = "./" + source
	}
	if r.Member != "" {
		source = storage.JoinMember(source, r.Member)
	}
	if h.address.Dialect == schema.SQLite {
		to = quote(h.Database)
	}
	words := []string{"datastash", "import", quote(source), "--to", to}
	if len(transforms.Mask) > 0 && h.MaskKeyFile != "" {
		words = slices.Insert(words, 0, transform.MaskKeyVariable+"=$(cat "+quote(h.MaskKeyFile)+")")
	}
	repeat := func(name string, values []string) {
		for _, value := range values {
			words = append(words, name, quote(value))
		}
	}
	option := func(name, value string) {
		if value != "" {
			words = append(words, name, quote(value))
		}
	}
	toggle := func(name string, on bool) {
		if on {
			words = append(words, name)
		}
	}
	option("--table", d.Table)
	option("--delimiter", strings.ReplaceAll(r.Delimiter, "\t", `\t`))
	option("--encoding", r.Encoding)
	if r.Skip != nil {
		option("--skip", strconv.Itoa(*r.Skip))
	}
	toggle("--header", r.Header != nil && *r.Header)
	toggle("--no-header", r.Header != nil && !*r.Header)
	option("--decimal", r.Decimal)
	repeat("--date-format", s.dateFormats)
	option("--sheet", r.Sheet)
	option("--records", r.Records)
	toggle("--flatten", r.Flatten)
	option("--widths", r.Widths)
	toggle("--repair", r.Repair)
	repeat("--null", s.job.Nulls)
	toggle("--trim", transforms.Trim)
	repeat("--lowercase", transforms.Lowercase)
	repeat("--mask", transforms.Mask)
	for _, edit := range s.edits {
		if edit.Drop {
			option("--drop", edit.Column)
		}
		if edit.Type != "" {
			option("--type", edit.Column+"="+edit.Type)
		}
		if edit.Name != "" {
			option("--rename", edit.Column+"="+edit.Name)
		}
	}
	if contract := s.choices.Contract; contract != nil {
		option("--schema", contract.Name)
	}
	repeat("--key", d.Key)
	if d.Mode == destination.Replace {
		option("--mode", string(d.Mode))
	}
	toggle("--audit", d.Audit)
	toggle("--again", d.Again)
	return strings.Join(words, " ")
}

// quote makes one word of any text.
func quote(text string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,/:="
	if text != "" && text[0] != '=' && strings.Trim(text, safe) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
