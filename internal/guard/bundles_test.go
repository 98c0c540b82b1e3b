package guard

import "testing"

func TestASumThatAnOutputRecordedIsNoOtherContentThanAnImageDigest(t *testing.T) {
	item := func(contentID string) Item {
		return Item{Package: "a", Bundles: []string{"a.v1"}, Contents: []string{ShortContent(contentID)}}
	}
	stored := bundlesOf([]Item{item("sha256:1111111111111111")})
	if !stored.holds(item("2222222222222222")) {
		t.Error("a bundle that an earlier release wrote counts as rebuilt")
	}
	if stored.holds(item("sha256:2222222222222222")) {
		t.Error("another image counts as the same")
	}
}
