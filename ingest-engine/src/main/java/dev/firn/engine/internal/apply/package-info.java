/** Applies the log's changes to tables, and commits them. */
@NullMarked
package dev.firn.engine.internal.apply;

import org.jspecify.annotations.NullMarked;
