/**
 * Works on a table as a whole: bulk loads, scans of one column, and the check for changes by other
 * engines.
 */
@NullMarked
package dev.firn.writer.table;

import org.jspecify.annotations.NullMarked;
