package limit

// So many items may always go, whatever share of the whole they are.
const freeRemovals = 10

// TooManyRemovals reports whether removals look more like an accident than a clean-up. Sources, catalogs and outputs all go by it.
func TooManyRemovals(removals, among, maxPercent int) bool {
	return removals > freeRemovals && removals*100 > among*maxPercent
}

// HoldsEmptying reports whether a bound keeps a derived catalog of any size from being emptied unasked by its own settings.
func HoldsEmptying(maxPercent int) bool { return maxPercent < 100 }
