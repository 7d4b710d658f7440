/** What a caller tells a writer: how the table is to look, and what each commit says. */
@NullMarked
package dev.firn.writer.spec;

import org.jspecify.annotations.NullMarked;
