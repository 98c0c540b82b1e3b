package age

import "testing"

func TestATagThatStaysUnreadLosesItsStamp(t *testing.T) {
	first := Stamp{Seen: 1, Old: true}
	listings := Listings{Unread: map[string]Unread{"a:1": {Stamp: first, Mutable: true}, "b": {Stamp: first}}}
	later := Time(2 + mutableFor.Milliseconds())
	if listings.StampFor("a:1", 2) != first || listings.StampFor("b", later) != first {
		t.Error("what the first listing showed is not old")
	}
	if got := listings.StampFor("a:1", later); got != (Stamp{Seen: later}) {
		t.Errorf("a tag that may have been pushed again has the stamp %v", got)
	}
}
