/** Writes a source's values into batches: fits them to their columns, rescues and masks them. */
@NullMarked
package dev.firn.source.column;

import org.jspecify.annotations.NullMarked;
