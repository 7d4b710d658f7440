/** How a source describes a table, and which of its columns the engine asks for. */
@NullMarked
package dev.firn.source.table;

import org.jspecify.annotations.NullMarked;
