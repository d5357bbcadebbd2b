package cleaner

// Verdict is what became of a source file, in words. Later versions may add verdicts.
type Verdict string

// All verdicts but Deleted are reasons to keep a file, in the order in which they are tried.
const (
	Deleted      Verdict = "deleted"
	TopicKept    Verdict = "excluded from deletion"
	TooYoung     Verdict = "too young"
	Newest       Verdict = "newest of its partition"
	NotConverted Verdict = "not converted"
	// Damaged was known before, and FoundDamaged was not.
	Damaged      Verdict = "damaged"
	OverLimit    Verdict = "over the limit"
	FoundDamaged Verdict = "found damaged"
	RowsMissing  Verdict = "rows missing"
	Changed      Verdict = "changed"
)
