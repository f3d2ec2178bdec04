package codec

import (
	"errors"
	"fmt"

	"datastash/internal/format"
	"datastash/internal/storage"
	"datastash/plugin"
)

// tableVisitor takes a table after its first pass. s is the stream of that table.
type tableVisitor func(s *tableStream, object *storage.Object, detected *format.Format, reader format.Reader, summary *format.Summary) error

// readSource is readTable for the source or, if that is an archive, for each of its table files.
func (s *tableStream) readSource(use tableVisitor) error {
	if s.Held() == 0 {
		return s.readTable(use)
	}
	archive, err := storage.ReadArchive(s.ctx, s.spool.Reader())
	if errors.Is(err, storage.ErrNotArchive) {
		return s.readTable(use)
	}
	defer s.Abandon()
	if err != nil {
		return fmt.Errorf("%s: %w", s.config.Source.Name, err)
	}
	defer archive.Close()
	names, err := archive.SelectTables(s.config.Source.Name, format.NewExpandOptions(s.log))
	if err != nil {
		return err
	}
	var baseOffset int64
	for _, name := range names {
		member, err := s.openMember(archive, name, baseOffset)
		if err != nil {
			return err
		}
		err = member.readTable(func(member *tableStream, object *storage.Object, detected *format.Format, reader format.Reader, summary *format.Summary) error {
			baseOffset += summary.To
			return use(member, object, detected, reader, summary)
		})
		if err != nil {
			return err
		}
	}
	s.config.From = plugin.Mark{Offset: baseOffset}
	return nil
}

// openMember returns the stream of a member. An archive's offsets count the texts of
// its table files in name order, so the member's start at baseOffset.
func (s *tableStream) openMember(archive *storage.Archive, name string, baseOffset int64) (*tableStream, error) {
	content, err := archive.OpenMember(s.ctx, s.config.Source.Name, name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	member, source := *s, *s.config.Source
	if member.spool, err = storage.Spool(content); err != nil {
		return nil, fmt.Errorf("%s: %w", content.Name, err)
	}
	source.Name, source.ID = content.Name, fmt.Sprintf("%s-%d", source.ID, baseOffset)
	member.config.Source = &source
	if member.config.From.Offset -= baseOffset; member.config.From.Offset <= 0 {
		member.config.From = plugin.Mark{}
	}
	if s.config.Position != nil {
		member.config.Position = func(mark plugin.Mark) []byte {
			mark.Offset += baseOffset
			return s.config.Position(mark)
		}
	}
	return &member, nil
}
