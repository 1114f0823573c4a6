// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

library JsonBindings {
    string constant schema_Person = "Person(string name,address wallet)";
    string constant schema_Mail = "Mail(Person from,Person to,string contents)Person(string name,address wallet)";
}
