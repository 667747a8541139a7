const { TableColumn, TableForeignKey, TableIndex } = require("typeorm");

// TypeORM orders migrations by the time that ends each name.
class Create1700000000001 {
  async up(runner) {
    await runner.query(`
      CREATE TABLE driver (id serial PRIMARY KEY, name text NOT NULL, fax text);
      CREATE TABLE car (id serial, plate text NOT NULL, "driverId" int);
      INSERT INTO driver (name, fax) VALUES ('Ada', '1');
      INSERT INTO car (plate, "driverId") VALUES ('A 1', 1)`);
  }
}

const seats = new TableColumn({ name: "seats", type: "int", default: 4 });
const plate = { name: "car_plate", columnNames: ["plate"], isUnique: true };
const driver = {
  name: "car_driver",
  columnNames: ["driverId"],
  referencedTableName: "driver",
  referencedColumnNames: ["id"],
  onDelete: "CASCADE",
};

// The cars get their key only now.
class Reshape1700000000002 {
  async up(runner) {
    await runner.renameColumn("driver", "name", "fullName");
    await runner.dropColumn("driver", "fax");
    await runner.createPrimaryKey("car", ["id"]);
    await runner.addColumn("car", seats);
    await runner.createIndex("car", new TableIndex(plate));
    await runner.createForeignKey("car", new TableForeignKey(driver));
  }

  async down(runner) {
    await runner.dropForeignKey("car", driver.name);
    await runner.dropIndex("car", plate.name);
    await runner.dropColumn("car", seats.name);
    await runner.dropPrimaryKey("car");
    await runner.query("ALTER TABLE driver ADD fax text");
    await runner.renameColumn("driver", "fullName", "name");
  }
}

module.exports = [Create1700000000001, Reshape1700000000002];
