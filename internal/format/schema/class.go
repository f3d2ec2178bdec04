package schema

// Class sorts cells as finely as a report on a text column needs. The first classes are the Kinds.
type Class uint8

// The classes beyond the Kinds. Class(Text) is text of none of them.
const (
	ZonedClass = Class(Text) + 1 + iota
	SpelledClass
	NotatedClass
	RoundedClass
)

// ClassSet has a bit for each Class.
type ClassSet uint16

// GetClasses returns the classes of the cells, except for nulls and null markers. Call it before Settle.
func (s *Stats) GetClasses() (set ClassSet) {
	for class, count := range [...]int64{
		Boolean: s.Counts[Boolean], Integer: s.Counts[Integer], Decimal: s.Counts[Decimal] - s.Rounded,
		Date: s.Counts[Date], Timestamp: s.Counts[Timestamp] - s.Zoned,
		Text:       s.Counts[Text] - s.Markers - s.Spelled.Count() - s.Notated.Count(),
		ZonedClass: s.Zoned, SpelledClass: s.Spelled.Count(), NotatedClass: s.Notated.Count(), RoundedClass: s.Rounded,
	} {
		if count > 0 {
			set |= 1 << class
		}
	}
	return set
}

// GetMisfitClasses returns the classes of the cells that keep the column text. Call it on the result of AsSettled.
func (s *Stats) GetMisfitClasses() ClassSet {
	var fits ClassSet
	switch likely, _ := s.Likely(); {
	case s.HasRoundedIDs():
		return 1 << RoundedClass
	case likely.Kind == Text:
		return 1<<Text | 1<<SpelledClass | 1<<NotatedClass
	case likely.Kind == Boolean:
		fits = 1 << Boolean
	case likely.Kind.IsNumber():
		if fits = 1<<Integer | 1<<Decimal | 1<<RoundedClass; s.Notated.IsSettled {
			fits |= 1 << NotatedClass
		}
	case likely.Zoned:
		fits = 1 << ZonedClass
	default:
		if fits = 1<<Date | 1<<Timestamp; s.Spelled.Count() == 0 {
			fits |= 1 << SpelledClass
		}
		if s.DigitDates > 0 {
			fits |= 1 << Integer
		}
	}
	return ^fits
}
