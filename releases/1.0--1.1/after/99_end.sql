DROP PROCEDURE relata.redefine_function;
