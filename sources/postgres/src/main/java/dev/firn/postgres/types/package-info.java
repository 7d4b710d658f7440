/** PostgreSQL's types, and parsers that read the same value from its text and its binary form. */
@NullMarked
package dev.firn.postgres.types;

import org.jspecify.annotations.NullMarked;
