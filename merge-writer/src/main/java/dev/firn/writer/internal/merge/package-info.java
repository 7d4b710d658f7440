/** Folds the changes to each key, finds the old rows, and assembles the new ones. */
@NullMarked
package dev.firn.writer.internal.merge;

import org.jspecify.annotations.NullMarked;
